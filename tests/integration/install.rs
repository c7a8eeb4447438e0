use std::process::Command;

use crate::prelude::*;

#[test]
#[ignore = "slow"]
fn an_install_from_git_or_from_the_package_runs_the_demo_and_the_main_job() {
    let outside = tempfile::tempdir().unwrap();
    let cargo = |arguments: &[&str]| {
        succeeds(
            Command::new(env!("CARGO"))
                .args(arguments)
                .current_dir(&outside)
                .env("CARGO_TARGET_DIR", root().join("target")),
        );
    };
    let manifest = root().join("Cargo.toml");
    let package = concat!("xpledger-", env!("CARGO_PKG_VERSION"));
    cargo(&["package", "--locked", "--no-verify", "--allow-dirty", "--manifest-path", manifest.to_str().unwrap()]);
    succeeds(
        Command::new("tar").arg("xf").arg(root().join(format!("target/package/{package}.crate"))).current_dir(&outside),
    );

    for (place, from) in [("git", ["--git", &format!("file://{}", root().display())]), ("package", ["--path", package])]
    {
        cargo(&[&["install", "--locked", "--debug", "--root", place], &from[..]].concat());
        let program = outside.path().join(place).join("bin/xpledger");
        assert_says(&succeeds(Command::new(&program).arg("demo").current_dir(&outside)), &["reached level 4"]);

        let mut xp = Deployment::configured(&host(), TWO_SOURCES);
        xp.program = program;
        assert_eq!(xp.ok("--version").trim(), package.replace('-', " "));
        xp.ok("init");
        let matches = season("p", 100, 5, MONDAY..MONDAY + 3 * DAY);
        xp.play(&matches);
        xp.expect(&xp.start(), &matches);
    }
}
