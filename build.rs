fn main() {
    // The built-ins are embedded, so a changed file needs a new build.
    println!("cargo::rerun-if-changed=derivations");
}
