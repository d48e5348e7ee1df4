//! What the `wasm-bindgen` command does for Node, at the version in the lock file and with far less
//! to build.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, module, folder] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give a module and a folder".into());
    };
    Ok(wasm_bindgen_cli_support::Bindgen::new()
        .input_path(module)
        .nodejs(true)?
        .generate(folder)?)
}
