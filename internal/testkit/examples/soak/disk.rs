//! A small ext4 image that can fill up and lose its power.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use galley_testkit::wait_until;

/// The inodes that are free between shortages. Empty files go on holding the others, so that the
/// next shortage is quick to make.
const FREE_INODES: u64 = 4000;

/// What a disk can run out of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Bytes,
    Inodes,
}

/// A mounted image.
pub struct Disk {
    image: PathBuf,
    folder: PathBuf,
    /// The empty files that hold inodes are named by the numbers below this.
    empty_files: u64,
}

impl Disk {
    /// Makes an image beside `folder`, and mounts it there.
    pub fn create(folder: &Path, megabytes: usize, inodes: usize) -> Self {
        let disk = Self {
            image: folder.with_extension("img"),
            folder: folder.to_owned(),
            empty_files: 0,
        };
        let image = File::create(&disk.image).unwrap();
        image.set_len((megabytes as u64) << 20).unwrap();
        run(Command::new("mkfs.ext4")
            .args(["-q", "-m", "0", "-b", "4096", "-N", &inodes.to_string()])
            .args(["-E", "lazy_itable_init=0"])
            .arg(&disk.image));
        disk.mount();
        fs::create_dir(disk.filler()).unwrap();
        disk
    }

    /// Takes all of a resource but `slack` blocks or inodes, so that a step may fail half-way.
    pub fn fill(&mut self, resource: Resource, slack: u64) {
        match resource {
            Resource::Bytes => self.fill_bytes(slack),
            Resource::Inodes => {
                while self.free_inodes() > slack {
                    match File::create(self.filler().join(self.empty_files.to_string())) {
                        Err(error) if error.kind() == ErrorKind::StorageFull => break,
                        made => drop(made.unwrap()),
                    }
                    self.empty_files += 1;
                }
            }
        }
    }

    fn fill_bytes(&self, slack: u64) {
        let path = self.filler().join("bytes");
        let mut size = 0;
        // The file's own bookkeeping takes blocks too, so the end is reached by halves.
        loop {
            let free = rustix::fs::statvfs(&self.folder).unwrap().f_bavail;
            let blocks = free.saturating_sub(slack).div_ceil(2);
            if blocks == 0 || !allocate(&path, size, blocks * 4096) {
                return;
            }
            size += blocks * 4096;
        }
    }

    /// Ends any shortage.
    pub fn make_room(&mut self) {
        remove(&self.filler().join("bytes"));
        while self.empty_files > 0 && self.free_inodes() < FREE_INODES {
            self.empty_files -= 1;
            remove(&self.filler().join(self.empty_files.to_string()));
        }
    }

    /// Copies the image as it is, without what the kernel has not yet written to it.
    pub fn copy_image(&self) {
        // A copy that is made during a write shows a state that the disk was never in.
        wait_until("the disk to be idle", || {
            let before = self.writes();
            run(Command::new("cp")
                .arg("--sparse=always")
                .args([&self.image, &self.copy()]));
            before.is_some() && before == self.writes()
        });
    }

    /// Mounts the copy in place of the image.
    pub fn mount_copy(&mut self) {
        wait_until("the disk to be unused", || self.unmount());
        fs::rename(self.copy(), &self.image).unwrap();
        self.mount();
        // The copy may lack the latest empty files, or have some that were removed since.
        let names = fs::read_dir(self.filler()).unwrap().flatten();
        let numbers = names.filter_map(|entry| entry.file_name().to_str()?.parse::<u64>().ok());
        self.empty_files = numbers.max().map_or(0, |last| last + 1);
    }

    pub fn unmount(&self) -> bool {
        let output = Command::new("umount").arg(&self.folder).output();
        output.is_ok_and(|output| output.status.success())
    }

    pub fn sync(&self) {
        run(Command::new("sync").arg("-f").arg(&self.folder));
    }

    fn mount(&self) {
        run(Command::new("mount")
            .args(["-o", "loop"])
            .args([&self.image, &self.folder]));
    }

    /// How many writes the device has finished, or `None` if one is under way.
    fn writes(&self) -> Option<String> {
        let device = fs::metadata(&self.folder).unwrap().dev();
        let major = rustix::fs::major(device as _);
        let minor = rustix::fs::minor(device as _);
        let stat = fs::read_to_string(format!("/sys/dev/block/{major}:{minor}/stat")).unwrap();
        let fields: Vec<&str> = stat.split_whitespace().collect();
        let finished = fields[4];
        let in_flight = fields[8];
        (in_flight == "0").then(|| finished.to_owned())
    }

    fn free_inodes(&self) -> u64 {
        rustix::fs::statvfs(&self.folder).unwrap().f_favail
    }

    fn filler(&self) -> PathBuf {
        self.folder.join("filler")
    }

    fn copy(&self) -> PathBuf {
        self.image.with_extension("cut")
    }
}

/// Gives a file `length` more bytes without writing them, if there is room.
fn allocate(path: &Path, offset: u64, length: u64) -> bool {
    let flags = rustix::fs::FallocateFlags::empty();
    let file = File::options().create(true).append(true).open(path);
    file.is_ok_and(|file| rustix::fs::fallocate(file, flags, offset, length).is_ok())
}

fn remove(path: &Path) {
    if let Err(error) = fs::remove_file(path) {
        assert_eq!(error.kind(), ErrorKind::NotFound, "{}", path.display());
    }
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
}
