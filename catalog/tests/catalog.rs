//! The built-in catalog holds to its own examples.

#[test]
fn every_file_is_valid_and_every_example_holds() {
    let errors: Vec<_> = firstfault_catalog::check(&[]).iter().map(ToString::to_string).collect();
    assert!(errors.is_empty(), "\n{}", errors.join("\n"));
}
