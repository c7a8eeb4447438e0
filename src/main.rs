//! The `xpledger` program. `lib.rs` has the map of the code.

/// The system allocator holds on to what many threads have freed, and peak memory shows it.
/// Huge pages are off for the same reason: they add a fifth to the peak, and nothing to the rate.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Before librdkafka does it, so that OpenSSL is not torn down at exit under threads still closing.
    openssl::init();
    xpledger::cli::main()
}
