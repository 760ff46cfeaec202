//! The interface of every model, local or remote.

use crate::cache::Key;
use crate::control::Call;
use crate::error::ModelError;
use crate::images::Image;

/// Has a text, an image or both.
pub(crate) struct ModelInput {
    pub key: Key,
    pub text: Option<String>,
    pub image: Option<Image>,
}

pub(crate) trait Backend: Send + Sync {
    /// One answer for each input, in the form that the cache keeps.
    fn answer(&self, inputs: &[ModelInput], call: Call) -> Result<Vec<Vec<u8>>, ModelError>;

    /// Fails if the model is known to take no images.
    fn check_takes_images(&self) -> Result<(), ModelError> {
        Ok(())
    }

    /// Changes when the model does under the same name, where that can be known.
    fn version(&self) -> String {
        String::new()
    }

    /// The bytes of text that go with every input.
    fn preamble_bytes(&self) -> usize {
        0
    }
}
