//! Which keys of each bin have changed since a checkpoint last asked.

use super::KeyTable;

/// A bin that has lost more keys than this, and than the average bin holds, is copied whole.
const MOST_REMOVED: usize = 1024;

/// It costs nothing until a bin is first asked for.
#[derive(Default)]
pub struct Changed {
    /// Each is `None` while the bin is not followed.
    bins: Vec<Option<BinChanges>>,
    /// For each slot, whether its bin lists it.
    is_listed: Vec<bool>,
}

#[derive(Default)]
pub struct BinChanges {
    /// These may have come back since.
    pub removed: Vec<Vec<u8>>,
    pub slots: Vec<u32>,
}

impl Changed {
    pub fn touch(&mut self, slots: &[u32], keys: &KeyTable) {
        if self.bins.is_empty() {
            return;
        }
        self.is_listed.resize(keys.capacity(), false);
        for &slot in slots {
            if !self.is_listed[slot as usize]
                && let Some(bin) = keys.bin(slot)
                && let Some(changes) = &mut self.bins[usize::from(bin)]
            {
                self.is_listed[slot as usize] = true;
                changes.slots.push(slot);
            }
        }
    }

    /// To be called before the slot is freed.
    pub fn remove(&mut self, slot: u32, keys: &KeyTable) {
        let Some(bin) = keys.bin(slot) else { return };
        let Some(Some(changes)) = self.bins.get_mut(usize::from(bin)) else { return };
        changes.removed.push(keys.key(slot).to_vec());
        if changes.removed.len() > MOST_REMOVED.max(keys.len() / 256) {
            self.take(bin, keys);
            self.bins[usize::from(bin)] = None;
        }
        if let Some(is_listed) = self.is_listed.get_mut(slot as usize) {
            *is_listed = false;
        }
    }

    /// `None` if the bin was not followed. It is from now on.
    pub fn take(&mut self, bin: u8, keys: &KeyTable) -> Option<BinChanges> {
        self.bins.resize_with(256, || None);
        let mut changes = self.bins[usize::from(bin)].replace(BinChanges::default())?;
        let is_listed = &mut self.is_listed;
        changes.slots.retain(|&slot| {
            keys.is_in_bin(slot, bin) && std::mem::take(&mut is_listed[slot as usize])
        });
        Some(changes)
    }
}
