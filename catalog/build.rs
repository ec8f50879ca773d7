//! Lists `causes/` for embedding, so that adding a cause touches no Rust.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=causes");
    let mut names = Vec::new();
    for entry in fs::read_dir("causes")? {
        names.extend(entry?.file_name().into_string().ok().filter(|name| name.ends_with(".toml")));
    }
    names.sort();
    let mut list = String::from("&[");
    for name in names {
        let path = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/causes/\", {name:?})");
        writeln!(list, "({name:?}, include_str!({path})),")?;
    }
    list.push(']');
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("builtin.rs"), list)?)
}
