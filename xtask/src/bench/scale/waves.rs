//! Makes a thread trace of one engine into one of many.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::workshop::{file_name, files_below, json_file};

pub fn copy_to_engines(trace: &Path, engines: u32) -> Result<()> {
    let files = files_below(trace)?;
    let path = files.iter().find(|file| file.ends_with("filenames.json")).context("there is no manifest")?;
    let mut manifest = json_file(path)?;
    let listing = manifest["wave_filenames"]["0"].to_string();
    for engine in 1..engines {
        let renamed = |text: &str| text.replace("se0_", &format!("se{engine}_"));
        manifest["wave_filenames"][engine.to_string()] = serde_json::from_str::<Value>(&renamed(&listing))?;
        for wave in files.iter().filter(|file| file_name(file).starts_with("se0_")) {
            fs::copy(wave, wave.with_file_name(renamed(&file_name(wave))))?;
        }
    }
    Ok(fs::write(path, manifest.to_string())?)
}
