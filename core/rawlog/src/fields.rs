//! The fields of a record, as words.

use rankscope_calls::{Mode, ObjectKind, Origin};

use crate::wire::{unzigzag, zigzag};

pub type Words<'a> = std::slice::Iter<'a, u64>;

pub trait Field: Sized {
    fn put(&self, out: &mut Vec<u64>);
    fn take(words: &mut Words) -> Option<Self>;
}

macro_rules! word_field {
    ($($type:ty: $put:expr, $take:expr;)*) => {$(
        impl Field for $type {
            fn put(&self, out: &mut Vec<u64>) {
                out.push($put(*self));
            }
            fn take(words: &mut Words) -> Option<Self> {
                $take(*words.next()?)
            }
        }
    )*};
}

word_field! {
    u8: u64::from, |word| u8::try_from(word).ok();
    u32: u64::from, |word| u32::try_from(word).ok();
    u64: |value| value, Some;
    i32: |value: i32| zigzag(value.into()), |word| i32::try_from(unzigzag(word)).ok();
    f64: f64::to_bits, |word| Some(f64::from_bits(word));
    bool: u64::from, |word| Some(word != 0);
}

/// Makes fields of [coded enums](rankscope_calls::coded_enum).
#[macro_export]
macro_rules! coded_fields {
    ($($type:ty),*) => {$(
        impl $crate::fields::Field for $type {
            fn put(&self, out: &mut Vec<u64>) {
                out.push(*self as u64);
            }
            fn take(words: &mut $crate::fields::Words) -> Option<Self> {
                Self::from_code(*words.next()?)
            }
        }
    )*};
}

coded_fields!(Origin, Mode, ObjectKind);

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut Vec<u64>) {
        out.push(self.len() as u64);
        self.iter().for_each(|item| item.put(out));
    }
    fn take(words: &mut Words) -> Option<Self> {
        (0..*words.next()?).map(|_| T::take(words)).collect()
    }
}

impl Field for String {
    fn put(&self, out: &mut Vec<u64>) {
        self.as_bytes().to_vec().put(out);
    }
    fn take(words: &mut Words) -> Option<Self> {
        Some(String::from_utf8_lossy(&Vec::take(words)?).into_owned())
    }
}
