//! Which file of the source uses which. A re-export is followed to the file that defines the name.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

/// A module's path from the crate's root.
pub type Module = Vec<String>;
pub type Graph = BTreeMap<Module, BTreeSet<Module>>;

struct Source {
    /// The path that each imported name stands for.
    imports: BTreeMap<String, Vec<String>>,
    /// The paths in the code, outside its `use` declarations and its unit tests.
    paths: BTreeSet<Vec<String>>,
}

pub fn graph(files: &BTreeMap<Module, String>) -> Graph {
    let parser = Parser::new();
    let sources: BTreeMap<&Module, Source> = files.iter().map(|(module, code)| (module, parser.parse(code))).collect();
    let uses = |(module, source): (&&Module, &Source)| {
        let used = source.paths.iter().filter(|path| path.len() > 1 || source.imports.contains_key(&path[0]));
        let files = used.filter_map(|path| defining_file(&sources, module, path)).filter(|file| file != *module);
        ((*module).clone(), files.collect())
    };
    sources.iter().map(uses).collect()
}

/// Each set of files that all reach each other.
pub fn circles(graph: &Graph) -> BTreeSet<Vec<String>> {
    let reach: BTreeMap<&Module, BTreeSet<&Module>> = graph.keys().map(|from| (from, reachable(graph, from))).collect();
    let circle = |from: &Module| {
        let members = reach[from].iter().filter(|other| reach[**other].contains(from));
        members.map(|member| member.join("/")).collect::<Vec<_>>()
    };
    graph.keys().map(circle).filter(|members| !members.is_empty()).collect()
}

fn reachable<'a>(graph: &'a Graph, from: &Module) -> BTreeSet<&'a Module> {
    let mut seen = BTreeSet::new();
    let mut next = Vec::from_iter(&graph[from]);
    while let Some(module) = next.pop() {
        if seen.insert(module) {
            next.extend(&graph[module]);
        }
    }
    seen
}

/// `None` for a path into another crate, or to a module as a whole.
fn defining_file(sources: &BTreeMap<&Module, Source>, from: &Module, path: &[String]) -> Option<Module> {
    let mut module = from.clone();
    for (index, name) in path.iter().enumerate() {
        let child = [module.as_slice(), std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ if sources.contains_key(&child) => module = child,
            _ => {
                return match sources.get(&module)?.imports.get(name).filter(|import| import[0] != *name) {
                    Some(import) => defining_file(sources, &module, &[import, &path[index + 1..]].concat()),
                    None => (index > 0 || path.len() == 1).then_some(module),
                };
            }
        }
    }
    None
}

struct Parser {
    comment_or_literal: Regex,
    declaration: Regex,
    innermost_group: Regex,
    path: Regex,
}

impl Parser {
    fn new() -> Self {
        let regex = |text| Regex::new(text).unwrap();
        Self {
            comment_or_literal: regex(r##"(?s)//[^\n]*|r#".*?"#|'(?:\\.|[^'\\])'|"(?:\\.|[^"\\])*""##),
            declaration: regex(r"(?m)^ *(?:pub(?:\([a-z]+\))? )?use ([^;]*);"),
            innermost_group: regex(r"([a-zA-Z0-9_:]*)\{([^{}]*)\}"),
            path: regex(r"\.?[a-zA-Z0-9_]+(?:::[a-zA-Z0-9_]+)*"),
        }
    }

    fn parse(&self, code: &str) -> Source {
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code = self.comment_or_literal.replace_all(code, "");
        let segments = |path: &str| path.split("::").map(String::from).collect::<Vec<_>>();
        let mut imports = BTreeMap::new();
        for declaration in self.declaration.captures_iter(&code) {
            for import in self.ungroup(&declaration[1]).split(',') {
                let (path, alias) = import.split_once(" as ").unwrap_or((import, ""));
                let path = segments(path.trim_end_matches("::self"));
                let name = if alias.is_empty() { path.last().unwrap() } else { alias };
                imports.insert(name.to_owned(), path.clone());
            }
        }
        let body = self.declaration.replace_all(&code, "");
        let paths = self.path.find_iter(&body).map(|path| path.as_str()).filter(|path| !path.starts_with('.'));
        Source { imports, paths: paths.map(segments).collect() }
    }

    /// Turns `a::{b, c::{d}}` into `a::b,a::c::d`.
    fn ungroup(&self, tree: &str) -> String {
        let mut tree = tree.to_owned();
        while let Some(group) = self.innermost_group.captures(&tree) {
            let members = group[2].split(',').map(str::trim).filter(|member| !member.is_empty());
            let members: Vec<String> = members.map(|member| format!("{}{member}", &group[1])).collect();
            let span = group.get(0).unwrap().range();
            tree.replace_range(span, &members.join(","));
        }
        tree
    }
}
