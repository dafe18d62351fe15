//! OTF2 archives, whose ticks are microseconds.

use super::wire::Bytes;

pub const CHUNK_BYTES: usize = 512;

pub fn number(value: u64) -> Bytes {
    let count = 8 - value.leading_zeros() as usize / 8;
    [&[count as u8], &value.to_le_bytes()[..count]].concat()
}

pub fn numbers(values: &[u64]) -> Bytes {
    values.iter().flat_map(|&value| number(value)).collect()
}

pub fn record(id: u8, fields: &[Bytes]) -> Bytes {
    let body = fields.concat();
    [vec![id, body.len() as u8], body].concat()
}

/// The records at one time.
pub fn at(time: u64, records: &[Bytes]) -> Bytes {
    [vec![5], time.to_le_bytes().into(), records.concat()].concat()
}

/// One of the events that have no length.
pub fn bare(id: u8, value: u64) -> Bytes {
    [vec![id], number(value)].concat()
}

pub fn call(region: u64, [start, end]: [u64; 2], records: &[Bytes]) -> Bytes {
    [at(start, &[bare(12, region)]), at(end, &[records.concat(), bare(13, region)])].concat()
}

/// None of `runs` is divided between two chunks.
pub fn file(runs: &[Bytes]) -> Bytes {
    let mut file = Vec::new();
    for run in runs {
        if file.is_empty() || file.len() % CHUNK_BYTES + run.len() + 2 > CHUNK_BYTES {
            file.resize(file.len().next_multiple_of(CHUNK_BYTES), 0);
            file.extend([3, 0x42].into_iter().chain([0; 16]));
        }
        file.extend(run);
    }
    [file, vec![2, 1]].concat()
}

pub fn anchor() -> Bytes {
    let size = (CHUNK_BYTES as u64).to_le_bytes();
    [&b"\x03\x42OTF2\0\x03\x02\x03\0\0"[..], &size, &size, &[1, 1], &[0; 16], b"\0Score-P 9.0\0\0"].concat()
}

fn definitions() -> Bytes {
    #[rustfmt::skip]
    let strings = [
        "main", "MPI_Init", "MPI_Irecv", "MPI_Wait", "MPI_Send", "MPI_Allreduce", "hipLaunchKernel", "solve",
        "Rank", "HIP[1:0]", "callsite id", "power", "WORLD", "host", "node", "size",
    ];
    let text = |(id, text): (u64, &str)| record(10, &[number(id), text.into(), vec![0]]);
    let mut records = Vec::from_iter((0..).zip(strings).map(text));
    records.push(record(5, &[numbers(&[1_000_000, 0, 9000])]));
    for (id, paradigm) in (0..).zip([2, 4, 4, 4, 4, 4, 23, 23]) {
        records
            .push(record(15, &[numbers(&[id, id, 0]), vec![0], numbers(&[0, 0, 0, id]), vec![1, paradigm]]));
    }
    records.push(record(12, &[numbers(&[0, 13, 14, u32::MAX.into()])]));
    for (id, name, sort) in [(0, 8, 1), (1, 8, 1), (2, 9, 2)] {
        records.push(record(13, &[numbers(&[id, name]), vec![sort], numbers(&[0, 1])]));
        records.push(record(14, &[numbers(&[id, name]), vec![sort], numbers(&[2, id])]));
    }
    // The second communicator has the ranks the other way round.
    for (id, members, sort) in [(0, [0, 1], 4), (1, [0, 1], 5), (2, [1, 0], 5)] {
        records.push(record(
            18,
            &[numbers(&[id, 12]), vec![0], number(2), numbers(&members), vec![sort, 4], number(0)],
        ));
    }
    records.extend([
        record(22, &[numbers(&[0, 12, 1])]),
        record(22, &[numbers(&[1, 12, 2])]),
        record(23, &[numbers(&[0, 10])]),
        record(11, &[numbers(&[0, 15])]),
        record(19, &[numbers(&[0, 11, 0]), vec![0, 1, 4, 1], number(3)]),
        record(20, &[number(0), vec![1], number(0)]),
        record(34, &[numbers(&[0, 0, 0, u32::MAX.into()])]),
    ]);
    file(&records)
}

/// Two ranks. Rank 1 runs a kernel and then sends to rank 0, which waits from 1,100 to 5,010. Its clock is 1,000 ahead
/// and its ids of regions are mapped. Each file is named from the anchor's folder.
pub fn two_ranks() -> Vec<(String, Bytes)> {
    let all_reduce = record(23, &[vec![11], numbers(&[0, u32::MAX.into(), 160, 160])]);
    let site = record(34, &[numbers(&[0, 99])]);
    let receiver = [
        at(0, &[record(6, &[numbers(&[1, 0]), vec![7], number(-3i32 as u32 as u64)]), bare(12, 0)]),
        call(1, [0, 1000], &[]),
        call(2, [1010, 1020], &[bare(17, 5)]),
        call(3, [1100, 5010], &[record(19, &[numbers(&[0, 1, 7, 64, 5])])]),
        at(
            5015,
            &[
                record(31, &[number(0), vec![1, 4], number(72)]),
                record(68, &[numbers(&[0, 1])]),
                record(45, &[]),
            ],
        ),
        call(5, [5020, 5040], std::slice::from_ref(&all_reduce)),
        at(5050, &[bare(13, 0)]),
    ];
    let sender = [
        at(1000, &[bare(12, 0)]),
        call(1, [1000, 2000], &[]),
        call(6, [2010, 2020], std::slice::from_ref(&site)),
        call(40, [6000, 6005], &[record(14, &[numbers(&[1, 1, 7, 64])])]),
        call(5, [6010, 6040], &[all_reduce]),
        at(6050, &[bare(13, 0)]),
    ];
    let offset = |time: u64| record(6, &[time.to_le_bytes().into(), number(-1000i64 as u64), vec![0; 8]]);
    let tables = [record(5, &[vec![3], number(1), vec![1], numbers(&[40, 4])]), offset(0), offset(9000)];
    let nothing = file(&[Vec::new()]);
    let files = [
        ("traces.otf2", anchor()),
        ("traces.def", definitions()),
        ("traces/0.evt", file(&receiver)),
        ("traces/0.def", nothing.clone()),
        ("traces/1.evt", file(&sender)),
        ("traces/1.def", file(&tables)),
        ("traces/2.evt", file(&[call(7, [1030, 3030], &[site])])),
        ("traces/2.def", nothing),
    ];
    files.map(|(name, bytes)| (name.into(), bytes)).into()
}
