//! Running commands and reading what they print, the same on real servers and on the twins.

use std::process::{Child, Command, Output};
use std::time::Duration;

use serde_json::Value;

use super::deployment::{Deployment, Instance};
use super::model::{self, DEFAULT_CURVE};
use super::repository::root;
use super::v1::MatchEnded;
use super::wait::wait_for;

pub const PARTITIONS: i32 = 4;
pub const TWO_SOURCES: &str = "source = [{ name = 'eu' }, { name = 'us', format = 'json' }]";
/// Route commits its offsets twice a second, so an earlier `status` would be wasted.
const FIRST_LOOK_AFTER: Duration = Duration::from_millis(500);

impl Deployment {
    /// `{name}` stands for the deployment's.
    pub fn configure(&self, config: &str) {
        self.write("xpledger.toml", &config.replace("{name}", &self.name));
    }

    pub fn write(&self, file: &str, text: &str) {
        std::fs::write(self.folder.path().join(file), text).unwrap();
    }

    pub fn topic(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.name)
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments}: {}", text(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Whatever the exit status.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        let output = self.run(&format!("{arguments} --json"));
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{arguments}: {}", text(&output)))
    }

    /// Exits 1, having said all of these.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, wanted: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(output.status.code(), Some(1), "{arguments}: {}", text(&output));
        assert_says(&text(&output), wanted);
        text(&output)
    }

    pub fn start(&self) -> Instance {
        self.start_with("run")
    }

    /// Waits until the by-player topic holds all that the sources do.
    #[track_caller]
    pub fn wait_until_routed(&self) {
        wait_for("Route", || column(&self.json("status")["sources"], "lag").iter().all(|lag| lag == "0"));
    }

    /// Waits until `status` shows that every source that can be reached is applied and announced.
    #[track_caller]
    pub fn settle(&self) {
        std::thread::sleep(FIRST_LOOK_AFTER);
        wait_for("the pipeline to come to rest", || {
            let status = self.json("status");
            let apply = &status["apply"];
            status["sources"].as_array().unwrap().iter().all(|source| source["lag"] == 0)
                && (apply["lag"] == 0 && apply["recovery_due"] == 0 && apply["curve_walk_due"] == false)
                && ["refilling", "walking"].iter().all(|state| apply["states"][state].as_u64().unwrap_or(0) == 0)
        });
    }

    /// The codes of what `status` finds.
    pub fn findings(&self) -> Vec<String> {
        column(&self.json("status")["findings"], "code")
    }

    /// Waits until `status` has this finding, and returns its problem and its action.
    #[track_caller]
    pub fn finding(&self, code: &str) -> String {
        let mut found = None;
        wait_for(&format!("the finding {code}"), || {
            let status = self.json("status");
            found = status["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code).cloned();
            found.is_some()
        });
        ["problem", "action"].map(|key| found.as_ref().unwrap()[key].as_str().unwrap()).join("\n")
    }

    /// Waits until `status` shows this many partitions in the state.
    #[track_caller]
    pub fn wait_for_state(&self, state: &str, partitions: i32) {
        let what = format!("{partitions} {state} partitions");
        wait_for(&what, || self.json("status")["apply"]["states"][state] == partitions);
    }

    #[track_caller]
    pub fn wait_until_well(&self) {
        wait_for("all to be well", || self.run("status").status.success());
    }

    /// At rest, the totals are exact, every level is announced once, and `verify` finds nothing.
    #[track_caller]
    pub fn expect(&self, instance: &Instance, matches: &[MatchEnded]) {
        self.settle();
        let totals = model::totals(matches);
        instance.expect(&totals);
        model::assert_announced(&self.level_ups(), &model::reached(&totals, &DEFAULT_CURVE));
        self.ok("verify");
    }
}

/// A process that ends with the test.
pub struct Helper(pub Child);

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

/// Returns standard output.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{:?}: {}", command.get_args(), text(&output));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_says(text: &str, wanted: &[&str]) {
    assert!(wanted.iter().all(|part| text.contains(part)), "wanted {wanted:?} in: {text}");
}

/// One field of each item, as text.
pub fn column(items: &Value, key: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().map_or(item[key].to_string(), Into::into)).collect()
}

/// Runs the line of `docs/connecting.md` that holds `part`, for this deployment.
pub fn kcat(part: &str, brokers: &str, name: &str) -> String {
    let page = std::fs::read_to_string(root().join("docs/connecting.md")).unwrap();
    let line = page.lines().find(|line| line.contains(part)).unwrap().replace(" xp.", &format!(" {name}."));
    succeeds(Command::new("sh").args(["-c", &line]).env("BROKERS", brokers))
}

/// Runs a script of `tests/browser` in headless Chromium.
pub fn browse(script: &str, http: &str, folder: &std::path::Path) {
    let mut python = Command::new(root().join("target/python/bin/python"));
    succeeds(
        python
            .arg("-B")
            .arg(root().join("tests/browser").join(script))
            .arg(format!("http://{http}"))
            .current_dir(folder),
    );
}
