//! Says what a file is that no reader takes.

use super::formats::FORMATS;
use super::input::{HEAD_BYTES, Input};
use crate::Error;

pub fn is_lfs_pointer(head: &[u8]) -> bool {
    head.starts_with(b"version https://git-lfs")
}

/// Text that goes on past the head, so a trace may still follow.
pub fn may_be_long_log(input: &Input) -> bool {
    input.head().len() as u64 == HEAD_BYTES && !input.head().contains(&0) && !is_web_page(input.head())
}

fn is_web_page(head: &[u8]) -> bool {
    let start = Vec::from_iter(head.trim_ascii_start().iter().take(16).map(u8::to_ascii_lowercase));
    start.starts_with(b"<!doctype html") || start.starts_with(b"<html")
}

pub fn unrecognised(input: &Input) -> Error {
    let head = input.head();
    if let Some(damage) = input.damage() {
        return Error::new(format!("the compressed data is damaged: {damage}"))
            .help("copy or record the file again");
    }
    if head.trim_ascii().is_empty() {
        return Error::unrecognised("the file is empty").help("check that the profiler finished writing it");
    }
    if is_lfs_pointer(head) {
        return Error::new("this is a Git LFS pointer, not the file itself").help("run `git lfs pull`");
    }
    if is_web_page(head) {
        return Error::unrecognised("this is a web page")
            .help("download the raw file, not the page that shows it");
    }
    if head.starts_with(b"\n") && head.windows(3).take(8).any(|bytes| bytes == "\u{fffd}".as_bytes()) {
        return Error::unrecognised(
            "this binary file was converted as if it were text, which cannot be undone",
        )
        .help("copy it again, in binary mode");
    }
    let packers: [(&[u8], &str); 4] =
        [(b"\xfd7zXZ", "xz"), (b"BZh", "bzip2"), (b"7z\xbc\xaf", "7-Zip"), (b"\x04\x22\x4d\x18", "lz4")];
    if let Some((_, packer)) = packers.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Error::unrecognised(format!("this file is compressed with {packer}"))
            .help("unpack it first; spanwise itself reads gzip, zstd, tar and ZIP");
    }
    let titles: Vec<&str> = FORMATS.iter().map(|format| format.title).collect();
    Error::unrecognised("not in a format that spanwise reads").help(format!(
        "it reads its own snapshots, and: {}; plain, gzip or zstd, also in tar and ZIP",
        titles.join(", ")
    ))
}
