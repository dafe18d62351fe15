//! A thread trace of 40 MB, against merely loading its files with orjson.

use anyhow::Result;

use super::measure::Entrant;
use super::{Bench, Goal};
use crate::peers;

pub(super) const TRACE: &str = "rocm/public/att-gfx942-gemm-swizzle/before.tar.gz";

const LOAD_EACH_FILE: &str = "
import pathlib, sys, orjson
for path in pathlib.Path(sys.argv[1]).rglob('*.json'):
    orjson.loads(path.read_bytes())
";

pub fn race(bench: &Bench) -> Result<()> {
    let workshop = bench.workshop;
    let trace = workshop.unpacked(&workshop.corpus(TRACE))?;
    let mut orjson = peers::python(workshop, "orjson", &["orjson"])?;
    orjson.args(["-c", LOAD_EACH_FILE]).arg(trace.path());
    let [ours, peer] = bench.time([
        bench.cold("summarize, cold", "summarize", trace.path(), &[]),
        Entrant::new("loading each file with orjson", orjson),
    ])?;
    bench.judge("speed, against orjson", peer.seconds / ours.seconds, Goal::AtLeast(4.0));
    Ok(())
}
