//! The `xpledger` program. `lib.rs` has the map of the code.

/// The system allocator holds on to what many threads have freed, and peak memory shows it.
/// Huge pages are off for the same reason: they add a fifth to the peak, and nothing to the rate.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The usual soft limit of 1,024 is too few for HTTP's clients and for Kafka's sockets.
const OPEN_FILES: u64 = 1 << 20;

fn main() -> std::process::ExitCode {
    // Before librdkafka does it, so that OpenSSL is not torn down at exit under threads still closing.
    openssl::init();
    // It stops at the hard limit, and HTTP keeps within whatever the limit then is.
    rlimit::increase_nofile_limit(OPEN_FILES).ok();
    xpledger::cli::main()
}
