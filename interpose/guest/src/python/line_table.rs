//! The tables that give each instruction of a code object its line.

#[derive(Clone, Copy)]
pub enum Format {
    /// 3.9: pairs of a step in the bytecode, and the step in lines that follows it.
    Steps,
    /// 3.10: pairs of a length of bytecode, and the step to its line.
    Ranges,
    /// Since 3.11: entries of several kinds, which also hold columns.
    Locations,
}

impl Format {
    /// How far the instruction at a byte `offset` lies below the code's first line, if it has a
    /// line; and how many bytes of the table tell that.
    pub fn look_up(self, table: &[u8], offset: usize) -> (Option<i64>, usize) {
        let (mut end, mut line, mut rest) = (0, 0, table);
        while let Some((length, step)) = self.take_entry(&mut rest) {
            end += length;
            let stepped = line + step.unwrap_or(0);
            if end > offset {
                let found =
                    if let Self::Steps = self { Some(line) } else { step.and(Some(stepped)) };
                return (found, table.len() - rest.len());
            }
            line = stepped;
        }
        (matches!(self, Self::Steps).then_some(line), table.len())
    }

    /// Its bytes of bytecode, and its step in lines.
    fn take_entry(self, table: &mut &[u8]) -> Option<(usize, Option<i64>)> {
        let &head = table.split_off_first()?;
        if let Self::Steps | Self::Ranges = self {
            let step = *table.split_off_first()? as i8;
            let has_line = step != i8::MIN || matches!(self, Self::Steps);
            return Some((head.into(), has_line.then_some(step.into())));
        }
        // Only an entry's first byte has the top bit.
        let body = table.split_off(..table.iter().take_while(|&&byte| byte < 0x80).count())?;
        let step = match head >> 3 & 15 {
            0..=9 => Some(0),
            kind @ 10..=12 => Some(i64::from(kind) - 10),
            13 | 14 => Some(signed_number(body)),
            _ => None,
        };
        Some((2 * (usize::from(head & 7) + 1), step))
    }
}

/// Six bits in each byte, the lowest first. The seventh says that more follow.
fn signed_number(bytes: &[u8]) -> i64 {
    let length = bytes.iter().take(5).take_while(|&&byte| byte & 64 != 0).count() + 1;
    let value =
        bytes.iter().take(length).rev().fold(0, |high, byte| high << 6 | i64::from(byte & 63));
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}
