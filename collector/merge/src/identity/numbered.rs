//! A map for the numbers that a process gives to things, which count up from 0 or 1.

/// Far above any log's; a larger one can only be damage.
const MOST: u32 = 1 << 26;

pub struct Numbered<T>(Vec<Option<T>>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Numbered<T> {
    #[inline(always)]
    pub fn get(&self, number: &u32) -> Option<&T> {
        self.0.get(*number as usize)?.as_ref()
    }

    pub fn insert(&mut self, number: u32, value: T) {
        if number < MOST {
            self.0.resize_with(self.0.len().max(number as usize + 1), || None);
            self.0[number as usize] = Some(value);
        }
    }
}

impl<'a, T: Copy> FromIterator<(&'a u32, &'a T)> for Numbered<T> {
    fn from_iter<I: IntoIterator<Item = (&'a u32, &'a T)>>(entries: I) -> Self {
        let mut all = Self::default();
        entries.into_iter().for_each(|(&number, &value)| all.insert(number, value));
        all
    }
}
