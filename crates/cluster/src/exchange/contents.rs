//! How each kind of value lies in a parcel.

use std::sync::Arc;

use alsike_engine::events::{Columns, EventLog};
use alsike_engine::histories::Histories;
use alsike_engine::ids::Ids;
use alsike_engine::matrix::{Matrix, Stored};
use alsike_engine::model::Side;
use alsike_engine::solver::Gram;
use alsike_engine::sparse::{Pattern, Sparse};
use arrow_array::{Float32Array, Int64Array, LargeStringArray, UInt8Array, UInt32Array, UInt64Array};

use super::Parcel;
use super::parcel::misshapen;
use alsike_tables::error::Result;

pub trait Contents: Sized {
    fn add_to(&self, parcel: Parcel) -> Parcel;

    fn take_from(parcel: &mut Parcel) -> Result<Self>;
}

macro_rules! numbers {
    ($($number:ty: $array:ty),*) => {$(
        impl Contents for Vec<$number> {
            fn add_to(&self, parcel: Parcel) -> Parcel {
                parcel.with_array(<$array>::from(self.clone()))
            }

            fn take_from(parcel: &mut Parcel) -> Result<Self> {
                Ok(parcel.take_array::<$array>()?.values().to_vec())
            }
        }
    )*};
}

numbers!(u8: UInt8Array, u32: UInt32Array, i64: Int64Array, f32: Float32Array);

impl Contents for Vec<usize> {
    fn add_to(&self, parcel: Parcel) -> Parcel {
        parcel.with_array(UInt64Array::from_iter_values(self.iter().map(|&number| number as u64)))
    }

    fn take_from(parcel: &mut Parcel) -> Result<Self> {
        Ok(parcel.take_array::<UInt64Array>()?.values().iter().map(|&number| number as usize).collect())
    }
}

impl<T: Contents> Contents for Option<T> {
    fn add_to(&self, parcel: Parcel) -> Parcel {
        self.iter().fold(parcel.with(&vec![u8::from(self.is_some())]), Parcel::with)
    }

    fn take_from(parcel: &mut Parcel) -> Result<Self> {
        (parcel.take::<Vec<u8>>()? == [1]).then(|| parcel.take()).transpose()
    }
}

impl<T: Contents> Contents for Arc<T> {
    fn add_to(&self, parcel: Parcel) -> Parcel {
        T::add_to(self, parcel)
    }

    fn take_from(parcel: &mut Parcel) -> Result<Self> {
        parcel.take().map(Arc::new)
    }
}

impl Contents for Ids {
    fn add_to(&self, parcel: Parcel) -> Parcel {
        parcel.with_array(LargeStringArray::from_iter_values(self.iter()))
    }

    fn take_from(parcel: &mut Parcel) -> Result<Self> {
        Ok(parcel.take_array::<LargeStringArray>()?.iter().map(Option::unwrap_or_default).collect())
    }
}

impl<B: Stored> Contents for Matrix<B> {
    fn add_to(&self, parcel: Parcel) -> Parcel {
        parcel.with(&vec![self.rows(), self.width()]).with_array(UInt32Array::from(self.words().to_vec()))
    }

    fn take_from(parcel: &mut Parcel) -> Result<Self> {
        let [rows, width] = parcel.take::<Vec<usize>>()?[..] else { return Err(misshapen()) };
        let (mut matrix, words) = (Self::zeros(rows, width), parcel.take_array::<UInt32Array>()?);
        if words.len() != matrix.words().len() {
            return Err(misshapen());
        }
        matrix.words_mut().copy_from_slice(words.values());
        Ok(matrix)
    }
}

/// A struct whose fields follow each other.
macro_rules! fields {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Contents for $name {
            fn add_to(&self, parcel: Parcel) -> Parcel {
                parcel$(.with(&self.$field))*
            }

            fn take_from(parcel: &mut Parcel) -> Result<Self> {
                Ok(Self { $($field: parcel.take()?),* })
            }
        }
    )*};
}

fields! {
    Pattern { offsets, columns }
    Sparse { pattern, values }
    Histories { totals, last_times }
    Columns { items, values, times, kinds }
    Side { factors, biases }
}

impl Contents for EventLog {
    fn add_to(&self, parcel: Parcel) -> Parcel {
        let parcel = parcel.with_json(&self.meaning).expect("a meaning has no paths or maps");
        parcel.with(&self.users).with(&self.items).with(&self.offsets).with(&self.columns)
    }

    fn take_from(parcel: &mut Parcel) -> Result<Self> {
        let (meaning, users, items) = (parcel.take_json()?, parcel.take()?, parcel.take()?);
        Ok(Self { meaning, users, items, offsets: parcel.take()?, columns: parcel.take()? })
    }
}

impl Parcel {
    /// A Gram matrix does not know its own width.
    pub fn with_gram(self, gram: &Gram, width: usize) -> Self {
        self.with(&Matrix::from_fn(width, width, |row, column| gram.get(row, column)))
    }

    pub fn take_gram(&mut self) -> Result<Gram> {
        self.take().map(Gram::new)
    }
}
