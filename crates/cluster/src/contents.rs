//! How each kind of value lies in a message.

use std::sync::Arc;

use alsike_engine::events::{Columns, EventLog};
use alsike_engine::histories::{Histories, Repeats};
use alsike_engine::ids::Ids;
use alsike_engine::matrix::{Matrix, Stored};
use alsike_engine::model::Side;
use alsike_engine::solver::Gram;
use alsike_engine::sparse::{CsrIndices, Sparse};
use arrow_array::{Float32Array, Int64Array, LargeStringArray, UInt8Array, UInt32Array, UInt64Array};

use alsike_tables::error::Result;

use crate::message::{Contents, Message, misshapen};

macro_rules! numbers {
    ($($number:ty: $array:ty),*) => {$(
        impl Contents for Vec<$number> {
            fn add_to(&self, message: Message) -> Message {
                message.with_array(<$array>::from(self.clone()))
            }

            fn take_from(message: &mut Message) -> Result<Self> {
                Ok(message.take_array::<$array>()?.values().to_vec())
            }
        }
    )*};
}

numbers!(u8: UInt8Array, u32: UInt32Array, u64: UInt64Array, i64: Int64Array, f32: Float32Array);

impl Contents for Vec<usize> {
    fn add_to(&self, message: Message) -> Message {
        message.with_array(UInt64Array::from_iter_values(self.iter().map(|&number| number as u64)))
    }

    fn take_from(message: &mut Message) -> Result<Self> {
        Ok(message.take_array::<UInt64Array>()?.values().iter().map(|&number| number as usize).collect())
    }
}

impl<T: Contents> Contents for Option<T> {
    fn add_to(&self, message: Message) -> Message {
        self.iter().fold(message.with(&vec![u8::from(self.is_some())]), Message::with)
    }

    fn take_from(message: &mut Message) -> Result<Self> {
        (message.take::<Vec<u8>>()? == [1]).then(|| message.take()).transpose()
    }
}

impl<T: Contents> Contents for Arc<T> {
    fn add_to(&self, message: Message) -> Message {
        T::add_to(self, message)
    }

    fn take_from(message: &mut Message) -> Result<Self> {
        message.take().map(Arc::new)
    }
}

impl Contents for Ids {
    fn add_to(&self, message: Message) -> Message {
        message.with_array(LargeStringArray::from_iter_values(self.iter()))
    }

    fn take_from(message: &mut Message) -> Result<Self> {
        Ok(message.take_array::<LargeStringArray>()?.iter().map(Option::unwrap_or_default).collect())
    }
}

impl<B: Stored> Contents for Matrix<B> {
    fn add_to(&self, message: Message) -> Message {
        message.with(&vec![self.rows(), self.width()]).with_array(UInt32Array::from(self.words().to_vec()))
    }

    fn take_from(message: &mut Message) -> Result<Self> {
        let [rows, width] = message.take::<Vec<usize>>()?[..] else { return Err(misshapen()) };
        let mut matrix = Self::zeros(rows, width);
        let words = message.take_array::<UInt32Array>()?;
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
            fn add_to(&self, message: Message) -> Message {
                message$(.with(&self.$field))*
            }

            fn take_from(message: &mut Message) -> Result<Self> {
                Ok(Self { $($field: message.take()?),* })
            }
        }
    )*};
}

fields! {
    CsrIndices { offsets, columns }
    Sparse { pattern, values }
    Histories { totals, marks, last_times, last_kinds, last_baskets, repeats, anonymous_baskets }
    Repeats { offsets, columns }
    Columns { items, values, times, kinds, baskets, ids }
    Side { factors, biases }
}

impl Contents for EventLog {
    fn add_to(&self, message: Message) -> Message {
        let message = message.with_json(&self.meaning).expect("a meaning has no paths, and only names for keys");
        message.with(&self.users).with(&self.items).with(&self.offsets).with(&self.columns).with(&self.anonymous)
    }

    fn take_from(message: &mut Message) -> Result<Self> {
        let meaning = message.take_json()?;
        let users = message.take()?;
        let items = message.take()?;
        Ok(Self {
            meaning,
            users,
            items,
            offsets: message.take()?,
            columns: message.take()?,
            anonymous: message.take()?,
        })
    }
}

impl Message {
    /// A Gram matrix does not know its own width.
    pub fn with_gram(self, gram: &Gram, width: usize) -> Self {
        self.with(&Matrix::from_fn(width, width, |row, column| gram.get(row, column)))
    }

    pub fn take_gram(&mut self) -> Result<Gram> {
        self.take().map(Gram::new)
    }
}
