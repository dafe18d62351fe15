//! The example plugin in shell. `cargo xtask tables` runs the one in Python too, which needs Polars.

use serde_json::json;

use crate::support::*;

#[test]
fn gaps_adds_up_the_idle_time_between_spans() {
    let desk = Desk::new();
    desk.program(
        "spanwise-gaps",
        &format!(r#"exec sh '{}/examples/spanwise-gaps' "$@""#, env!("CARGO_MANIFEST_DIR")),
    );
    let events = [("load", 0, 10), ("inner", 2, 3), ("solve", 17, 3), ("load", 21, 9), ("solve", 35, 5)];
    let gaps =
        desk.trace("t.json", events.map(|(name, ts, dur)| slice(name, ts, dur))).json(&["gaps", "t.json"]);
    let found = ["previous", "next", "idle_ns", "longest_ns"].map(|key| column(rows(&gaps), key));
    assert_eq!(json!(found), json!([["load", "solve"], ["solve", "load"], [12_000, 1000], [7000, 1000]]));
    desk.run(&["gaps", "absent.json"]).fails(3, "No such file");
}
