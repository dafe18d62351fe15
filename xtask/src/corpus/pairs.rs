//! Verdicts on pairs of runs whose differences were planted.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Checks;
use crate::workshop::{Fields, Workshop};

pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) {
    checks.add("diff legion".into(), || legion(workshop));
    checks.add("diff train".into(), || train(workshop));
    checks.add("diff graphs".into(), || graphs(workshop));
}

/// Each row that is called, with its verdict.
fn called(diff: &Value) -> Vec<(&str, &str)> {
    let rows = diff["rows"].items().iter().map(|row| (row.text("name"), row.text("verdict")));
    rows.filter(|row| ["slower", "faster"].contains(&row.1)).collect()
}

fn legion(workshop: &Workshop) -> Result<usize> {
    let against = |case: &str| {
        let runs = ["base", case].map(|case| workshop.corpus(&format!("legion/recorded/v1010-diff-{case}")));
        workshop.ask("diff", &runs, &[])
    };
    let (slow, same) = (against("slow")?, against("base2")?);
    let top_task = slow["rows"].items().iter().find(|row| row["kind"] == "task").unwrap_or(&Value::Null);
    ensure!(
        top_task["name"] == "solve" && top_task["verdict"] == "slower" && slow["verdict"] == "slower",
        "{top_task}"
    );
    ensure!(
        called(&same).iter().all(|row| !["load", "solve", "store"].contains(&row.0)),
        "{:?}",
        called(&same)
    );
    Ok(2)
}

fn train(workshop: &Workshop) -> Result<usize> {
    let runs =
        ["before", "after"].map(|side| workshop.corpus(&format!("nsight/recorded/train_{side}.sqlite")));
    let diff = workshop.ask("diff", &runs, &[])?;
    let planted =
        [("attention", "slower"), ("backward", "faster"), ("augment", "faster"), ("checkpoint", "slower")];
    let are_first = diff["rows"].items().iter().zip(planted).all(|(row, planted)| row["name"] == planted.0);
    ensure!(are_first && called(&diff) == planted, "{:?}", called(&diff));
    Ok(planted.len())
}

fn graphs(workshop: &Workshop) -> Result<usize> {
    let runs = ["eager.sqlite.gz", "graphs.sqlite"]
        .map(|case| workshop.corpus(&format!("nsight/public/torch_{case}")));
    let output =
        workshop.spanwise("diff").args(runs).args(["--fail-above", "5%", "--format", "json"]).output()?;
    let diff: Value = serde_json::from_slice(&output.stdout)?;
    ensure!(output.status.code() == Some(4) && diff["verdict"] == "not-comparable", "{}", diff["verdict"]);
    Ok(1)
}
