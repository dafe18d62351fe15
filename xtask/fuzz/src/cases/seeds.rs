//! Small cases that reach most of each reader: those in `xtask/fuzz/seeds`, and some made from the fixtures.

use std::collections::HashMap;
use std::fs;
use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};

use super::constructed::{self, wire};
use super::{commands, cut, joined, split, tarred, zipped};

type Seeds = Vec<Vec<u8>>;

fn in_repository(path: &str) -> PathBuf {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.find(|folder| folder.join("fixtures").is_dir()).unwrap().join(path)
}

fn fixture(name: &str) -> Vec<u8> {
    let (file, mut bytes) = (fs::File::open(in_repository("fixtures").join(name)).unwrap(), Vec::new());
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn written(folder: &str) -> Seeds {
    let entries = fs::read_dir(in_repository("xtask/fuzz/seeds").join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

pub fn chrome() -> Seeds {
    let mut seeds = written("chrome");
    let text = String::from_utf8(seeds[0].clone()).unwrap();
    seeds.extend([
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip(text.as_bytes()),
        zstd::encode_all(text.as_bytes(), 0).unwrap(),
        joined(["rank0.json", "rank1.json"].map(|name| (name.into(), seeds[1].clone()))),
    ]);
    // Our own exports are a dialect too.
    for case in [&seeds[1], &legion_binary()[0]].map(Vec::clone) {
        let (scratch, mut export) = (tempfile::tempdir().unwrap(), Vec::new());
        let run = commands::open(&split(&case), scratch.path()).unwrap();
        let timeline = run.select(&Default::default()).unwrap().timeline(false).unwrap();
        spanwise::write::chrome(&timeline, &mut export).unwrap();
        seeds.push(export);
    }
    seeds
}

/// Small pages make interior and overflow pages of little data.
pub fn databases() -> Seeds {
    let database = |script: &Vec<u8>| {
        let mut connection = rusqlite::Connection::open_in_memory().unwrap();
        connection
            .execute_batch(&format!("PRAGMA page_size = 512; {}", String::from_utf8_lossy(script)))
            .unwrap();
        connection.serialize(rusqlite::MAIN_DB).unwrap().to_vec()
    };
    written("sqlite").iter().map(database).collect()
}

pub fn legion_binary() -> Seeds {
    let logs = ["chain.gz", "spy/prof_0.gz", "no_graph.gz", "legate_python.gz"];
    let logs = logs.map(|name| fixture(&format!("legion/{name}")));
    let mut seeds: Seeds = logs.iter().map(|log| every_record(log)).collect();
    seeds.extend([joined(["prof_0", "prof_1"].map(|name| (name.into(), seeds[0].clone()))), logs[0].clone()]);
    seeds
}

/// A real preamble, and then three of each record that it declares, with ids that refer to each other.
fn every_record(log: &[u8]) -> Vec<u8> {
    let preamble = std::str::from_utf8(cut(log, b"}\n\n").unwrap().0).unwrap();
    let mut log = format!("{preamble}}}\n\n").into_bytes();
    for round in 1..=3u64 {
        for (_, layout) in preamble.lines().filter_map(|line| line.trim_end_matches('}').split_once("{id:")) {
            let mut items = layout.split(", ");
            log.extend(items.next().unwrap().parse::<u32>().unwrap().to_le_bytes());
            for (position, item) in (0..).zip(items) {
                let (name, size) = (item.split(':').next().unwrap(), item.rsplit(':').next().unwrap());
                let (value, count) = match item.rsplit(':').nth(1).unwrap() {
                    _ if name == "redop" && layout.contains(" mode:") => continue,
                    _ if name == "creator" || name == "critical" || name.starts_with("pre") => (round - 1, 1),
                    "timestamp_t" => (round * 10_000 + position * 1000, 1),
                    "point" | "uuid" => (round, round),
                    "array" => (round, 2 * round),
                    _ => (round, 1),
                };
                match size.parse::<usize>() {
                    Ok(size) => log.extend(u128::from(value).to_le_bytes()[..size].repeat(count as usize)),
                    Err(_) => log.extend(format!("name{round}\0").bytes()),
                }
            }
        }
    }
    log
}

/// The first lines of each kind.
pub fn legion_text() -> Seeds {
    let thinned = |name| {
        let (log, mut counts) = (String::from_utf8(fixture(name)).unwrap(), HashMap::new());
        let messages = log.lines().filter_map(|line| Some(&line[line.find("}{legion_")?..]));
        let is_early = |message: &&str| {
            let title =
                message.split(|character: char| character.is_ascii_digit()).next().unwrap().to_owned();
            *counts.entry(title).and_modify(|count| *count += 1).or_insert(0) < 4
        };
        messages.filter(is_early).flat_map(|message| format!("[0 {message}\n").into_bytes()).collect()
    };
    let [profile, spy]: [Vec<u8>; 2] = ["legion/text.log.gz", "legion/spy/spy_0.log.gz"].map(thinned);
    vec![
        [&profile[..], &spy].concat(),
        joined([("prof_0".into(), legion_binary().remove(1)), ("spy_0".into(), spy)]),
        profile,
    ]
}

pub fn thread_traces_and_archives() -> Seeds {
    let mut seeds = written("thread-trace");
    for case in [seeds[0].clone(), written("rocm-csv").remove(0)] {
        let in_folder = split(&case)
            .into_iter()
            .map(|(name, bytes)| (format!("ui_output_agent_1_dispatch_2/{name}"), bytes));
        seeds.extend([gzip(&tarred(&in_folder.collect())), zipped(&split(&case))]);
    }
    seeds
}

/// The entries of a snapshot of each family.
pub fn snapshots() -> Seeds {
    let entries = |case: &Vec<u8>| {
        let scratch = tempfile::tempdir().unwrap();
        let snapshot =
            commands::saved(&commands::open(&split(case), scratch.path()).unwrap(), &Default::default())
                .unwrap();
        let mut archive = zip::ZipArchive::new(Cursor::new(snapshot)).unwrap();
        joined((0..archive.len()).map(|index| {
            let (mut entry, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
            entry.read_to_end(&mut bytes).unwrap();
            (String::from_utf8_lossy(entry.name_raw()).into(), bytes)
        }))
    };
    let (chrome, legion) = (written("chrome"), legion_binary());
    [&chrome[0], &chrome[1], &databases()[0], &legion[0], &written("thread-trace")[0]].map(entries).into()
}

pub fn xplane() -> Seeds {
    use constructed::xplane::{cpu, host, tpu, two_gpus};
    let with_remarks = [two_gpus(), host("a", 1 << 60), wire::text(3, "a warning")].concat();
    vec![with_remarks, tpu(), cpu(), fixture("tensorflow/starved.xplane.pb.gz")]
}

pub fn perfetto() -> Seeds {
    use constructed::perfetto::{legacy, packet, rocprof};
    let features = fixture("perfetto/features.pftrace.gz");
    let mut seeds = vec![
        features,
        rocprof(),
        legacy(),
        packet(&[wire::text(133, zstd::encode_all(&legacy()[..], 0).unwrap())]),
    ];
    // Our own exports have fields of their own.
    for case in [constructed::xplane::cpu(), rocprof()] {
        let (scratch, mut export) = (tempfile::tempdir().unwrap(), Vec::new());
        let run = commands::open(&split(&case), scratch.path()).unwrap();
        spanwise::write::perfetto(
            &run.select(&Default::default()).unwrap().timeline(true).unwrap(),
            &mut export,
        )
        .unwrap();
        seeds.push(export);
    }
    seeds
}

pub fn otf2() -> Seeds {
    let endings = [".otf2", ".def", "/0.def", "/0.evt", "/1.def", "/1.evt", "/2.def", "/2.evt"];
    let recorded = endings.map(|ending| {
        let name = format!("eztrace_log{ending}");
        let bytes = fs::read(in_repository("fixtures/eztrace/teams").join(&name)).unwrap();
        (name, bytes)
    });
    vec![joined(constructed::otf2::two_ranks()), joined(recorded)]
}
