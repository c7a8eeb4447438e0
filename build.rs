//! Generates the message types from `schemas/`, without protoc.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=schemas/xpledger");
    let files = ["xpledger/v1/xpledger.proto", "xpledger/internal/internal.proto"];
    Ok(prost_build::compile_fds(protox::compile(files, ["schemas"])?)?)
}
