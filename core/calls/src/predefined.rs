//! MPI's predefined datatypes and operators, by their names.

/// Datatypes of one family and size have the same bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Signed,
    Unsigned,
    Real,
    Complex,
    Logical,
    /// Also the integers of one byte.
    Character,
}

/// Logs hold an operator as its place here. The last two are for one-sided calls alone.
pub const OPERATORS: [&str; 14] = [
    "MPI_MAX",
    "MPI_MIN",
    "MPI_SUM",
    "MPI_PROD",
    "MPI_LAND",
    "MPI_BAND",
    "MPI_LOR",
    "MPI_BOR",
    "MPI_LXOR",
    "MPI_BXOR",
    "MPI_MINLOC",
    "MPI_MAXLOC",
    "MPI_REPLACE",
    "MPI_NO_OP",
];

pub const PACKED: &str = "MPI_PACKED";

/// `None` for what may stand for any data: bytes, packed data, and names that the standard lacks.
pub fn family(datatype: &str) -> Option<Family> {
    let name = datatype.strip_prefix("MPI_")?;
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    Some(match name {
        "INTEGER1" => Family::Character,
        _ if has(&["CHAR", "INT8_T"]) => Family::Character,
        _ if has(&["COMPLEX"]) => Family::Complex,
        _ if has(&["FLOAT", "DOUBLE", "REAL"]) => Family::Real,
        _ if has(&["BOOL", "LOGICAL"]) => Family::Logical,
        _ if has(&["UNSIGNED", "UINT"]) => Family::Unsigned,
        _ if has(&["INT", "SHORT", "LONG", "OFFSET", "COUNT"]) => Family::Signed,
        _ => return None,
    })
}

/// The two elements of a pair such as `MPI_DOUBLE_INT`, which has so many bytes, each with its own.
pub fn pair(datatype: &str, bytes: u64) -> Option<[(String, u64); 2]> {
    const INT_BYTES: u64 = 4;
    if let Some(twice) = datatype.strip_prefix("MPI_2") {
        return Some([(); 2].map(|()| (format!("MPI_{twice}"), bytes / 2)));
    }
    let first = datatype.strip_suffix("_INT").filter(|&first| first != "MPI_LONG_LONG")?;
    let first_bytes = bytes.checked_sub(INT_BYTES).filter(|_| first.starts_with("MPI_"))?;
    Some([(first.to_owned(), first_bytes), ("MPI_INT".to_owned(), INT_BYTES)])
}
