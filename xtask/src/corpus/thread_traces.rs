//! ROCm thread traces against the totals of AMD's decoder, its statistics files, and the waits that it recorded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Checks, Totals, same_rows};
use crate::peers::Perfetto;
use crate::workshop::{Fields, Workshop, file_name, files_below, json_file};

const COSTS: [&str; 4] = ["hits", "latency_cycles", "stall_cycles", "idle_cycles"];

/// What the corpus's README says of one dispatch. Zero stands for a number that it does not give.
struct Case {
    archive: &'static str,
    dispatch: Option<&'static str>,
    /// Waves, rows and launches.
    counts: [i64; 3],
    totals: [i64; 4],
    /// Line and latency.
    top: [i64; 2],
}

const fn case(
    archive: &'static str,
    dispatch: Option<&'static str>,
    counts: [i64; 3],
    totals: [i64; 4],
    top: [i64; 2],
) -> Case {
    Case { archive, dispatch, counts, totals, top }
}

#[rustfmt::skip]
const CASES: &[Case] = &[
    case("att-gfx950-torch/trace", Some("6"), [4, 282, 32], [2464, 27000, 14320, 10488], [111, 8876]),
    case("att-gfx950-torch/trace", Some("2"), [484, 398, 3840], [39688, 1943100, 1087616, 45372], [21, 919516]),
    case("att-gfx950-layernorm/trace", None, [16, 457, 128], [6504, 76244, 45972, 4964], [6, 12324]),
    case("att-gfx942-gemm-small/trace", None, [8, 673, 64], [7688, 143700, 105540, 9716], [493, 16336]),
    case("att-gfx942-gemm-swizzle/before", None, [48, 827, 488], [1123344, 19308492, 14206148, 660008], [0, 0]),
    case("att-gfx942-gemm-swizzle/after", None, [56, 881, 488], [1313592, 22213300, 16387496, 772880], [0, 0]),
    case("att-gfx950-flash-attn/before", None, [4, 2070, 0], [26412, 208060, 107884, 12312], [0, 0]),
    case("att-gfx950-flash-attn/after", None, [8, 2070, 0], [43360, 342176, 176060, 25964], [0, 0]),
    case("att-rocpd-gfx942-bmm/plain", Some("1"), [0, 0, 0], [0, 0, 0, 0], [0, 0]),
    case("att-rocpd-gfx942-bmm/plain", Some("3"), [4, 1074, 0], [5340, 89496, 67244, 11032], [308, 25288]),
    case("att-rocpd-gfx942-bmm/transposed", Some("1"), [0, 0, 0], [0, 0, 0, 0], [0, 0]),
    case("att-rocpd-gfx942-bmm/transposed", Some("3"), [4, 975, 0], [4528, 72220, 53176, 9872], [54, 12644]),
    case("att-gfx942-no-waves/trace", None, [0, 0, 16], [0, 0, 0, 0], [0, 0]),
    case("att-gfx950-waves-missing/trace", None, [4, 2990, 28], [628560, 4481668, 1992072, 102256], [1125, 32260]),
    case("att-gfx1100-gemm-derived/trace", None, [10, 73, 341], [590, 32875, 29252, 6228], [24, 15167]),
    case("att-gfx1200-gemm-derived/trace", None, [16, 79, 512], [976, 67878, 61942, 11899], [25, 31977]),
    case("att-v2-layout-synthetic/ui", None, [4, 282, 0], [2464, 27000, 0, 0], [111, 8876]),
    case("pc-sampling-ui/trace", None, [0, 1635, 0], [0, 0, 0, 0], [0, 0]),
];

pub(super) fn add_checks<'a>(workshop: &'a Workshop, perfetto: &'a Perfetto, checks: &mut Checks<'a>) {
    for case in CASES {
        let name = format!("rocm {} {}", case.archive, case.dispatch.unwrap_or_default());
        checks.add(format!("{name} numbers"), move || numbers(workshop, case));
        checks.add(format!("{name} path and export"), move || path_and_export(workshop, perfetto, case));
    }
    checks.add("rocm details".into(), || details(workshop));
    checks.add("rocm kernel diffs".into(), || diffs(workshop));
}

fn archive(workshop: &Workshop, name: &str) -> PathBuf {
    workshop.corpus(&format!("rocm/public/{name}.tar.gz"))
}

impl Case {
    fn flags<'a>(&self, more: &[&'a str]) -> Vec<&'a str> {
        self.dispatch
            .into_iter()
            .flat_map(|number| ["--dispatch", number])
            .chain(more.iter().copied())
            .collect()
    }
}

fn numbers(workshop: &Workshop, case: &Case) -> Result<usize> {
    let (archive, flags) = (archive(workshop, case.archive), case.flags(&["--by", "instruction"]));
    let profile = workshop.ask("summarize", &[&archive], &flags)?;
    let rows = profile["rows"].items();
    let counts = [profile.number("waves"), rows.len() as i64, profile.number("launches")];
    let totals = COSTS.map(|key| rows.iter().map(|row| row.number(key)).sum::<i64>());
    let top = ["line", "latency_cycles"].map(|key| profile["rows"][0].number(key));
    let (ours, expected) =
        ([&counts[..], &totals, &top].concat(), [&case.counts[..], &case.totals, &case.top].concat());
    ensure!(
        ours.iter().zip(&expected).all(|(ours, &expected)| expected == 0 || *ours == expected),
        "{ours:?}, expected {expected:?}"
    );

    let unpacked = workshop.unpacked(&archive)?;
    ensure!(
        workshop.ask("summarize", &[unpacked.path()], &flags)? == profile,
        "the folder and the archive differ"
    );
    let files = files_below(unpacked.path())?;
    let is_chosen =
        |name: &str| case.dispatch.is_none_or(|number| name.ends_with(&format!("dispatch_{number}")));
    let code = files
        .iter()
        .find(|path| path.ends_with("code.json") && is_chosen(&file_name(path.parent().unwrap_or(path))));
    let folder = code.and_then(|code| code.parent()).context("no code.json")?;
    let statistics = folder.with_file_name(format!("stats_{}.csv", file_name(folder)));
    let listed = if statistics.exists() { same_as_statistics(rows, &statistics)? } else { 0 };
    Ok(listed + same_as_listing(rows, folder)? + same_waits(&profile, folder)?)
}

fn same_as_statistics(rows: &[Value], statistics: &Path) -> Result<usize> {
    let ours = rows.iter().map(|row| {
        (
            format!("{} {} {}", row["code_object"], row["address"], row.text("instruction")),
            COSTS.map(|key| row.number(key)),
        )
    });
    let records = csv::Reader::from_path(statistics)?.into_records().collect::<Result<Vec<_>, _>>()?;
    let theirs = records.iter().map(|row| {
        (
            format!("{} {} {}", &row[0], &row[1], &row[2]),
            [3, 4, 5, 6].map(|column| row[column].parse().unwrap_or(-1)),
        )
    });
    same_rows(&ours.collect::<Totals<4>>().0, &theirs.collect::<Totals<4>>().0)
}

fn same_as_listing(rows: &[Value], folder: &Path) -> Result<usize> {
    let code = json_file(&folder.join("code.json"))?;
    // rocprofv2 has its line in another column, and only two totals.
    let (line, width) = if code["header"].is_null() { (4, 2) } else { (2, 4) };
    let ours = rows
        .iter()
        .map(|row| (row.number("line"), COSTS[..width].iter().map(|&key| &row[key]).collect::<Vec<_>>()));
    let theirs = code["code"]
        .items()
        .iter()
        .map(|row| (row[line].as_i64().unwrap_or(-1), row.items()[6..6 + width].iter().collect()));
    same_rows(&ours.collect(), &theirs.collect())
}

/// Our replay of the counters against the lists in the wave files, where they have any.
fn same_waits(profile: &Value, folder: &Path) -> Result<usize> {
    let mut recorded: BTreeMap<[i64; 2], i64> = BTreeMap::new();
    for file in files_below(folder)?.iter().filter(|path| file_name(path).contains("_wv")) {
        for wait in json_file(file)?["wave"]["waitcnt"].items() {
            wait[1].items().iter().for_each(|access| {
                *recorded
                    .entry([&wait[0], &access[0]].map(|line| line.as_i64().unwrap_or(-1)))
                    .or_default() += 1
            });
        }
    }
    let ours = profile["waits"].items().iter().flat_map(|wait| {
        wait["accesses"]
            .items()
            .iter()
            .map(|access| ([wait.number("line"), access.number("line")], access.number("count")))
    });
    if recorded.is_empty() { Ok(0) } else { same_rows(&ours.collect(), &recorded) }
}

fn path_and_export(workshop: &Workshop, perfetto: &Perfetto, case: &Case) -> Result<usize> {
    let run = [archive(workshop, case.archive)];
    let (path, waves) = (
        workshop.ask("critical-path", &run, &case.flags(&[]))?,
        workshop.ask("summarize", &run, &case.flags(&["--by", "wave"]))?,
    );
    let ends: Vec<i64> = waves["rows"]
        .items()
        .iter()
        .map(|wave| wave.number("start_cycles") + wave.number("duration_cycles"))
        .collect();
    for path in [&path]
        .into_iter()
        .chain(path["other_paths"].items())
        .filter(|path| !path["steps"].items().is_empty())
    {
        let bounds = |key: &'static str| path["steps"].items().iter().map(move |step| &step[key]);
        ensure!(
            [&path["start_cycles"]]
                .into_iter()
                .chain(bounds("end_cycles"))
                .eq(bounds("start_cycles").chain([&path["end_cycles"]])),
            "the steps leave gaps"
        );
        let end = path.number("end_cycles");
        ensure!(
            ends.iter().max() == Some(&end) || (waves["has_separate_clocks"] == true && ends.contains(&end)),
            "the path ends at {end}"
        );
    }
    // The WebAssembly build of Perfetto cannot hold a million instructions.
    if case.totals[0] > 100_000 {
        return Ok(1);
    }
    let extensions: &[&str] = if case.totals[0] > 10_000 { &["json"] } else { &["json", "pftrace"] };
    super::export::timelines_load(workshop, perfetto, &run[0], &case.flags(&["--critical-path"]), extensions)
}

fn details(workshop: &Workshop) -> Result<usize> {
    let ask = |name: &str, flags: &[&str]| workshop.ask("summarize", &[archive(workshop, name)], flags);
    let (fill, layernorm) = (
        ask("att-gfx950-torch/trace", &["--dispatch=6"])?,
        ask("att-gfx950-layernorm/trace", &["--by=source"])?,
    );
    let (samples, empty, hottest) = (
        ask("pc-sampling-ui/trace", &[])?,
        ask("att-gfx942-no-waves/trace", &["--by=instruction"])?,
        &layernorm["rows"][0],
    );
    let source_lines = |side: &str| -> Result<usize> {
        let sources = ask(&format!("att-gfx950-flash-attn/{side}"), &["--by=source"])?;
        Ok(sources["rows"].items().iter().filter(|row| row["source"] != "").count())
    };
    let pairs = [
        (
            fill["state_cycles"].clone(),
            json!({"empty": 0, "idle": 4384, "exec": 15744, "wait": 8788, "stall": 8572}),
        ),
        (
            json!([file_name(hottest.text("source").as_ref()), hottest["latency_cycles"]]),
            json!(["layernorm_kernel.py:50", 48620]),
        ),
        (json!((layernorm.number("hertz") + 500_000) / 1_000_000), json!(2202)),
        (
            json!([samples["totals"]["issued_samples"], samples["totals"]["stalled_samples"]]),
            json!([1306, 3384]),
        ),
        (json!([empty["waves"], empty["rows"], empty["compute_units"]]), json!([0, [], 4])),
        (json!([source_lines("before")?, source_lines("after")?]), json!([7, 31])),
    ];
    for (ours, expected) in &pairs {
        ensure!(ours == expected, "{ours}, expected {expected}");
    }
    Ok(pairs.len())
}

fn diffs(workshop: &Workshop) -> Result<usize> {
    let diff = |case: &str, flags: &[&str]| {
        workshop.ask(
            "diff",
            &["before", "after"].map(|side| archive(workshop, &format!("{case}/{side}"))),
            flags,
        )
    };
    let (swizzle, flash) =
        (diff("att-gfx942-gemm-swizzle", &["--by=kind"])?, diff("att-gfx950-flash-attn", &[])?);
    let sides = |runs: &Value, key: &str| [0, 1].map(|side| runs[side].number(key));
    let barrier =
        swizzle["rows"].items().iter().find(|row| row["name"] == "barrier").context("no barriers")?;
    let found = [
        sides(&swizzle["runs"], "waves"),
        sides(&swizzle["runs"], "latency_per_wave_cycles"),
        sides(&barrier["runs"], "exclusive_cycles"),
    ];
    ensure!(found == [[48, 56], [402_260, 396_666], [106_223, 98_301]], "{found:?}");
    ensure!(["unchanged", "inconclusive"].contains(&swizzle.text("verdict")), "{}", swizzle["verdict"]);
    ensure!(
        flash["code_changes"] == json!({"added": 0, "removed": 0, "changed": 0}),
        "{}",
        flash["code_changes"]
    );
    Ok(found.len() + 2)
}
