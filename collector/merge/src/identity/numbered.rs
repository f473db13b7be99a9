//! A map for the numbers that a process gives to things, which count up from 0 or 1.

/// Far above any log's; a larger one can only be damage.
const MOST: u32 = 1 << 26;

pub struct Numbered<T> {
    all: Vec<Option<T>>,
    /// A number was too large to be kept.
    pub is_cut: bool,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { all: Vec::new(), is_cut: false }
    }
}

impl<T> Numbered<T> {
    #[inline(always)]
    pub fn get(&self, number: &u32) -> Option<&T> {
        self.all.get(*number as usize)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.all).filter_map(|(number, value)| Some((number, value.as_ref()?)))
    }

    pub fn insert(&mut self, number: u32, value: T) {
        if number < MOST {
            self.all.resize_with(self.all.len().max(number as usize + 1), || None);
            self.all[number as usize] = Some(value);
        } else {
            self.is_cut = true;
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
