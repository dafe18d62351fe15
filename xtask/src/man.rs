//! Man pages. The binary renders them, since only it knows its flags.

use anyhow::Result;

use crate::workshop::{Workshop, files_below, output_of};

pub fn run(workshop: &Workshop) -> Result<()> {
    let folder = workshop.target.join("man/man1");
    if folder.exists() {
        std::fs::remove_dir_all(&folder)?;
    }
    std::fs::create_dir_all(&folder)?;
    output_of(workshop.spanwise("help").arg("--man-pages").arg(&folder))?;
    println!("wrote {} pages into {}", files_below(&folder)?.len(), folder.display());
    Ok(())
}
