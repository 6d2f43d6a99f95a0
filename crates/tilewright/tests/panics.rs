//! A panic inside a call of the library comes back as an internal error.

use serde_json::Value;
use tilewright::stages::Program;
use tilewright::{ErrorKind, Options};

const KERNEL: &str = r#"
    [[statements]]
    domain = "{ S[i] : 0 < i < 8 }"
    reads = "{ S[i] -> A[i - 1] }"
    writes = "{ S[i] -> A[i] }"
"#;

/// Empties each list of statements in a serialised program.
fn drop_statements(value: &mut Value) {
    let Value::Object(fields) = value else { return };
    for (name, field) in fields {
        if name == "statements" {
            *field = Value::Array(Vec::new());
        } else {
            drop_statements(field);
        }
    }
}

#[test]
fn a_damaged_program_gives_internal_errors_and_spoils_no_later_call() {
    let options = Options::default();
    let program = Program::parse("prefix", KERNEL, &options).unwrap();
    // The order still names the statement, so a stage that looks it up panics.
    let mut serialised = serde_json::to_value(&program).unwrap();
    drop_statements(&mut serialised);
    let damaged: Program = serde_json::from_value(serialised).unwrap();

    let errors = [
        damaged.regions()[0].dependences().unwrap_err(),
        damaged.plan(&options).unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::Internal);
        assert!(error.to_string().contains("index out of bounds"), "{error}");
    }
    assert!(program.plan(&options).is_ok());
}
