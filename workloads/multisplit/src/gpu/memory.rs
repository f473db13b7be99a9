//! Columns on the device.

use std::sync::mpsc;

use wgpu::{Buffer, BufferDescriptor, BufferUsages, CommandEncoder, MapMode};

use super::device::{Gpu, failed};
use crate::buckets::{Error, check_lengths};

/// Keeps a place in the last tile within 32 bits.
const MOST_KEYS: u64 = 1 << 31;

/// Keys, and values if `N` is 2.
pub struct Columns<const N: usize> {
    pub(super) buffers: [Buffer; N],
    pub(super) length: usize,
}

impl Gpu {
    /// The length of the longest column.
    pub fn most_keys(&self) -> usize {
        let limits = self.device.limits();
        let bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        (bytes / 16 * 4).min(MOST_KEYS) as usize
    }

    fn buffer(&self, words: usize, usage: BufferUsages) -> Buffer {
        // The copy moves four words at a time.
        let size = 4 * words.max(1).next_multiple_of(4) as u64;
        let usage = usage | BufferUsages::COPY_DST;
        let wishes = BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.device.create_buffer(&wishes)
    }

    pub(super) fn storage(&self, words: usize) -> Buffer {
        self.buffer(words, BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    pub(super) fn filled(&self, words: &[u32], usage: BufferUsages) -> Buffer {
        let buffer = self.buffer(words.len(), usage);
        self.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(words));
        buffer
    }

    pub fn allocate<const N: usize>(&self, length: usize) -> Result<Columns<N>, Error> {
        const { assert!(N == 1 || N == 2, "the device takes keys, or keys and values") };
        if length > self.most_keys() {
            return Err(Error::TooLarge { keys: length, most: self.most_keys() });
        }
        let buffers = [(); N].map(|()| self.storage(length));
        self.check(Error::Device).map(|()| Columns { buffers, length })
    }

    pub fn upload<const N: usize>(&self, from: [&[u32]; N]) -> Result<Columns<N>, Error> {
        let columns = self.allocate(check_lengths(from.iter().map(|column| column.len()))?)?;
        for (to, from) in columns.buffers.iter().zip(from) {
            self.queue.write_buffer(to, 0, bytemuck::cast_slice(from));
        }
        self.run(|_| {}).map(|()| columns)
    }

    pub fn download<const N: usize>(
        &self,
        from: &Columns<N>,
        to: [&mut [u32]; N],
    ) -> Result<(), Error> {
        check_lengths(to.iter().map(|column| column.len()).chain([from.length]))?;
        from.buffers.iter().zip(to).try_for_each(|(from, to)| self.run_and_read(|_| {}, from, to))
    }

    /// The seconds that the last multisplit, sort or copy took, by the device's own clock.
    pub fn last_time_s(&self) -> Result<f64, Error> {
        let pair = self.timestamps.as_ref().ok_or_else(|| failed("it has no timestamps"))?;
        let ticks = self.buffer(4, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
        let mut words = [0; 4];
        let resolve =
            |encoder: &mut CommandEncoder| encoder.resolve_query_set(pair, 0..2, &ticks, 0);
        self.run_and_read(resolve, &ticks, &mut words)?;
        let [start, end]: [u64; 2] = bytemuck::cast(words);
        Ok(end.wrapping_sub(start) as f64 * f64::from(self.queue.get_timestamp_period()) / 1e9)
    }

    pub(super) fn run_and_read(
        &self,
        record: impl FnOnce(&mut CommandEncoder),
        from: &Buffer,
        to: &mut [u32],
    ) -> Result<(), Error> {
        let copy = self.buffer(to.len(), BufferUsages::MAP_READ);
        let (sender, mapped) = mpsc::channel();
        self.run(|encoder| {
            record(encoder);
            encoder.copy_buffer_to_buffer(from, 0, &copy, 0, size_of_val(to) as u64);
            encoder.map_buffer_on_submit(&copy, MapMode::Read, .., move |result| {
                _ = sender.send(result)
            });
        })?;
        mapped.recv().map_err(failed)?.map_err(failed)?;
        let bytes = copy.get_mapped_range(..).map_err(failed)?;
        let to = bytemuck::cast_slice_mut(to);
        to.copy_from_slice(&bytes[..to.len()]);
        Ok(())
    }
}
