//! Prints a tensor for a person: nested rows in aligned columns, with the middle of a large one left out.

use std::fmt;

use symshape_runtime::{DType, Element, HostTensor};

/// A tensor of up to this many elements is shown whole.
const WHOLE: u64 = 1000;
/// Of a larger one, this many from each end of each dimension.
const EDGE: i64 = 3;

/// A tensor's type and sizes, then its elements.
pub struct Pretty<'a>(pub &'a HostTensor);

enum Cell {
    Value(String),
    Gap,
    List(Vec<Cell>),
}

impl fmt::Display for Pretty<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let geometry = self.0.geometry();
        writeln!(f, "{} {:?}", self.0.dtype(), geometry.sizes())?;
        if geometry.numel() == 0 {
            return f.write_str("[]");
        }
        let cells = self.cells(0, geometry.offset());
        cells.write(f, cells.width(), 1, geometry.rank())
    }
}

impl Pretty<'_> {
    fn cells(&self, dim: usize, offset: i64) -> Cell {
        let (geometry, dtype) = (self.0.geometry(), self.0.dtype());
        let Some(&size) = geometry.sizes().get(dim) else {
            let bytes = &self.0.storage()[offset as usize * dtype.size()..][..dtype.size()];
            return Cell::Value(text(dtype.read(bytes), dtype));
        };
        let cell = |index| self.cells(dim + 1, offset + index * geometry.strides()[dim]);
        Cell::List(match geometry.numel() > WHOLE && size > 2 * EDGE {
            true => (0..EDGE).map(cell).chain([Cell::Gap]).chain((size - EDGE..size).map(cell)).collect(),
            false => (0..size).map(cell).collect(),
        })
    }
}

impl Cell {
    fn width(&self) -> usize {
        match self {
            Self::Value(text) => text.len(),
            Self::Gap => 0,
            Self::List(cells) => cells.iter().map(Self::width).max().unwrap_or(0),
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, width: usize, depth: usize, rank: usize) -> fmt::Result {
        let cells = match self {
            Self::Value(text) => return write!(f, "{text:>width$}"),
            Self::Gap => return f.write_str("..."),
            Self::List(cells) => cells,
        };
        let separator = match rank - depth {
            0 => ", ".to_owned(),
            below => format!(",{}{:depth$}", "\n".repeat(below.min(2)), ""),
        };
        for (index, cell) in cells.iter().enumerate() {
            f.write_str(if index == 0 { "[" } else { &separator })?;
            cell.write(f, width, depth + 1, rank)?;
        }
        f.write_str("]")
    }
}

fn text(element: Element, dtype: DType) -> String {
    match element {
        Element::Float(x) => shortest(x, dtype),
        Element::Complex(re, im) => {
            let im = shortest(im, dtype.real());
            format!("{}{}{im}j", shortest(re, dtype.real()), if im.starts_with('-') { "" } else { "+" })
        }
        other => other.to_string(),
    }
}

/// The fewest digits that `dtype` reads back as `x`; but a whole number keeps all of its own.
fn shortest(x: f64, dtype: DType) -> String {
    let bits = |x| dtype.encode(Element::Float(x)).ok();
    let mut rounded = (0..17).filter_map(|digits| format!("{x:.digits$e}").parse().ok());
    let is_whole = x.fract() == 0.0 && x.abs() < 1e16;
    Element::Float(rounded.find(|&near| !is_whole && bits(near) == bits(x)).unwrap_or(x)).to_string()
}

#[cfg(test)]
mod tests {
    use symshape_runtime::Geometry;

    use super::*;

    fn shown<T: symshape_runtime::Scalar>(sizes: &[i64], values: &[T]) -> String {
        Pretty(&HostTensor::from_slice(Geometry::contiguous(sizes).unwrap(), values).unwrap()).to_string()
    }

    #[test]
    fn small_tensors_are_aligned_and_large_ones_abridged() {
        assert_eq!(shown(&[], &[0.1_f32]), "float32 []\n0.1");
        assert_eq!(shown::<bool>(&[3, 0], &[]), "bool [3, 0]\n[]");
        assert_eq!(
            shown(&[2, 2], &[1.5, f32::NEG_INFINITY, 0.0, 20.0]),
            "float32 [2, 2]\n[[ 1.5, -inf],\n [ 0.0, 20.0]]"
        );
        assert_eq!(shown(&[2, 1, 2], &[1_i8, 2, 3, 4]), "int8 [2, 1, 2]\n[[[1, 2]],\n\n [[3, 4]]]");
        let long: Vec<i32> = (0..2000).collect();
        assert_eq!(shown(&[2000], &long), "int32 [2000]\n[   0,    1,    2, ..., 1997, 1998, 1999]");
    }
}
