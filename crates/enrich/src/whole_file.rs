use std::fs::File;
use std::io;
use std::path::Path;

/// Makes a file, and its folder, so that the file appears whole or not at all.
pub(crate) fn save(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    // Not tempfile's own way of opening, which would leave the file readable by its owner alone.
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
