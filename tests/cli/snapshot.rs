use crate::support::*;

#[test]
fn snapshots_are_identical_at_any_thread_count_and_from_any_folder() {
    let desk = Desk::new();
    for folder in ["here", "there"] {
        desk.trace(&format!("{folder}/big.json"), many_events(30_000));
        desk.write(&format!("{folder}/nvtx.sqlite"), inflated("nsight/features.sqlite.gz"));
    }
    let convert = |flags: &[&str]| desk.run(&[&["convert", "-o", "-"], flags].concat()).ok().bytes;
    let first = convert(&["here", "--jobs", "1"]);
    assert!(first == convert(&["there", "--jobs", "2"]));
    assert!(first == convert(&["there", "--jobs", "7", "--no-cache"]));
    assert!(first == convert(&["here"]), "from the cache");
}

#[test]
fn convert_without_an_output_prints_a_snapshot_in_the_cache() {
    let desk = Desk::new();
    desk.trace("a.json", [slice("a", 0, 1)]).trace("b.json", [slice("b", 0, 2)]);
    for inputs in [&["a.json"][..], &["a.json", "b.json"], &["a.json", "--to", "500ns"]] {
        let printed = desk.run(&[&["convert"], inputs].concat()).ok().stdout;
        assert!(printed.starts_with(desk.path(".cache").to_str().unwrap()));
        assert_eq!(desk.times(&[printed.trim_end()]), desk.times(inputs));
    }
}

#[test]
fn a_damaged_snapshot_gives_an_error_or_the_right_answer() {
    let desk = Desk::new();
    let whole = desk.trace("t.json", many_events(20)).run(&["convert", "t.json", "-o", "-"]).ok().bytes;
    let expected = desk.run(&["trace", "t.json"]).ok().stdout;
    let mut errors = 0;
    for at in (0..whole.len()).step_by(23) {
        let mut damaged = whole.clone();
        damaged[at] ^= 1 << (at % 8);
        let outcome = desk.write("bad.spw", damaged).run(&["trace", "bad.spw"]);
        assert!(outcome.code == 3 || outcome.stdout == expected, "byte {at}: {}", outcome.stderr);
        errors += i32::from(outcome.code == 3);
    }
    assert!(errors > 100);
    desk.write("cut.spw", &whole[..whole.len() / 2]).run(&["summarize", "cut.spw"]).fails(3, "cut short");
}

#[test]
fn a_snapshot_from_a_later_format_says_so() {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file(
        "spanwise-snapshot",
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
    )
    .unwrap();
    std::io::Write::write_all(&mut zip, b"99\n").unwrap();
    Desk::new()
        .write("new.spw", zip.finish().unwrap().into_inner())
        .run(&["info", "new.spw"])
        .fails(3, "upgrade spanwise");
}

/// The same snapshot with valid checksums, after `change` has seen each entry.
fn rewritten(snapshot: &[u8], change: impl Fn(&str, &mut Vec<u8>)) -> Vec<u8> {
    let mut old = zip::ZipArchive::new(std::io::Cursor::new(snapshot)).unwrap();
    let mut new = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for index in 0..old.len() {
        let mut entry = old.by_index(index).unwrap();
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut entry, &mut bytes).unwrap();
        change(&name, &mut bytes);
        new.start_file(name, if index == 0 { options } else { options.with_alignment(64) }).unwrap();
        std::io::Write::write_all(&mut new, &bytes).unwrap();
    }
    new.finish().unwrap().into_inner()
}

fn snapshot_of_a_launch(desk: &Desk) -> Vec<u8> {
    let events = [
        cuda_call("cudaLaunchKernel", 0, 5, 1),
        kernel("gemm", 7, 10, 90, 1),
        cuda_call("cudaDeviceSynchronize", 6, 99, 2),
    ];
    desk.trace("t.json", events).run(&["convert", "t.json", "-o", "-"]).ok().bytes
}

#[test]
fn a_code_that_no_enum_has_is_refused() {
    let desk = Desk::new();
    let whole = snapshot_of_a_launch(&desk);
    desk.write("same.spw", rewritten(&whole, |_, _| {})).run(&["summarize", "same.spw"]).ok();
    for column in ["0/labels/kind.npy", "0/tracks/kind.npy", "0/edges/kind.npy"] {
        let damaged = rewritten(&whole, |name, bytes| {
            if name == column {
                *bytes.last_mut().unwrap() = 200;
            }
        });
        desk.write("bad.spw", damaged)
            .run(&["summarize", "bad.spw"])
            .fails(3, "has a code that this build does not know");
    }
}

#[test]
fn what_an_earlier_revision_inferred_is_inferred_again() {
    let desk = Desk::new();
    let stale = rewritten(&snapshot_of_a_launch(&desk), |name, bytes| {
        if name == "manifest.json" {
            let mut manifest: serde_json::Value = serde_json::from_slice(bytes).unwrap();
            let part = &mut manifest["parts"][0];
            part["header"]["linked_by"] = 0.into();
            assert!(part["tables"].as_object_mut().unwrap().remove("edges").is_some());
            *bytes = manifest.to_string().into();
        }
    });
    desk.write("stale.spw", stale);
    let edges = desk.json(&["query", "SELECT kind FROM edges ORDER BY kind", "stale.spw"]);
    assert_eq!(column(rows(&edges), "kind"), serde_json::json!(["launch", "sync"]));
}
