//! Imports point one way and make no circle, and each client library stays in its adapter.

mod imports;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;

/// A module may use those of earlier rows only.
const LAYERS: [&[&str]; 16] = [
    &["primitives"],
    &["curves"],
    &["ledger"],
    &["wire"],
    &["telemetry"],
    &["config", "ports"],
    &["retry"],
    &["group", "store"],
    &["control"],
    &["route", "apply"],
    &["ops"],
    &["service"],
    &["console", "kafka", "cassandra", "memory", "sheet"],
    &["http"],
    &["cli"],
    &["lib", "main"],
];
const ONLY_IN: [(&str, &str); 4] =
    [("rdkafka::", "kafka"), ("scylla::", "cassandra"), ("axum::", "http"), ("backoff::", "retry")];
const IMPURE: [&str; 7] = ["async ", "tokio::", "std::io", "std::fs", "Instant::", "::now(", "new_v4"];

fn faults(module: &str, code: &str) -> Vec<String> {
    let layer = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    let own = layer(module).unwrap_or_else(|| panic!("{module} has no layer"));
    let mut faults = Vec::new();
    for import in Regex::new(r"crate::(\w+|\{[^;]*)").unwrap().captures_iter(code) {
        let names = import[1].split([',', '{', '}']).filter_map(|path| path.trim().split("::").next());
        faults.extend(names.filter(|name| *name != module && layer(name) >= Some(own)).map(String::from));
    }
    let misplaced = ONLY_IN.iter().filter(|(_, home)| *home != module).map(|(library, _)| library);
    let impure = IMPURE.iter().filter(|_| ["primitives", "curves", "ledger", "wire", "console"].contains(&module));
    faults.extend(
        misplaced.chain(impure).chain(&["super::super"]).filter(|word| code.contains(*word)).map(ToString::to_string),
    );
    faults
}

fn files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        path.read_dir().unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect()
    } else {
        vec![path.into()]
    }
}

#[test]
fn imports_point_one_way() {
    for module in
        Path::new(env!("CARGO_MANIFEST_DIR")).join("src").read_dir().unwrap().map(|entry| entry.unwrap().path())
    {
        for file in files(&module).into_iter().filter(|file| file.extension().is_some_and(|kind| kind == "rs")) {
            let faults =
                faults(module.file_stem().unwrap().to_str().unwrap(), &std::fs::read_to_string(&file).unwrap());
            assert!(faults.is_empty(), "{} may not use {faults:?}", file.display());
        }
    }
}

#[test]
fn only_one_file_may_allow_unsafe_code() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut allowing = files(&source);
    allowing.retain(|file| std::fs::read_to_string(file).unwrap().contains("unsafe_code"));
    assert_eq!(allowing, [source.join("kafka/native.rs")]);
}

#[test]
fn an_import_that_points_the_wrong_way_is_caught() {
    assert_eq!(faults("ledger", "use crate::wire::v1; async fn"), ["wire", "async "]);
    assert_eq!(faults("kafka", "use crate::{ledger::Time, cassandra}; scylla::x"), ["cassandra", "scylla::"]);
    assert_eq!(faults("ops", "use crate::control::Home; use crate::ops::read;"), [""; 0]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    for file in files(&root).into_iter().filter(|file| file.extension().is_some_and(|kind| kind == "rs")) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let mut module: Vec<String> = path.iter().map(|name| name.to_str().unwrap().to_owned()).collect();
        match module.last().unwrap().as_str() {
            "main" | "tests" => continue,
            "lib" | "mod" => drop(module.pop()),
            _ => {}
        }
        modules.insert(module, std::fs::read_to_string(&file).unwrap());
    }
    let graph = imports::graph(&modules);
    let module = |path: &str| path.split('/').map(String::from).collect::<Vec<_>>();
    assert!(graph[&module("apply/applier")].contains(&module("ledger/judge")), "the graph lacks a known import");
    assert_eq!(imports::circles(&graph), [].into());
}

#[test]
fn a_circle_is_caught_through_a_re_export_and_between_a_parent_and_its_child() {
    let circles = |files: &[(&str, &str)]| {
        let module = |(path, code): &(&str, &str)| (path.split('/').map(String::from).collect(), code.to_string());
        Vec::from_iter(imports::circles(&imports::graph(&files.iter().map(module).collect())))
    };
    let parent = ("a", "pub use b::B;\npub use c::C;");
    let b = ("a/b", "use super::{C, d::{self, D}};\nstruct B(C);");
    assert_eq!(circles(&[parent, b, ("a/c", "struct C(crate::a::B);")]), [["a/b", "a/c"]]);
    assert!(circles(&[parent, b, ("a/c", "struct C; // crate::a::B")]).is_empty());
    assert_eq!(circles(&[("a", "struct A(b::B);"), ("a/b", "use super::A;\nstruct B(A);")]), [["a", "a/b"]]);
}
