//! The bytes of an image whose format and size are known.

use std::io::Cursor;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage};

/// With base64's extra third, this size is under the 3 MB that the strictest provider takes.
const SENT_BYTES: usize = 2 << 20;
const SENT_SIDE: u32 = 1536;

/// Decoding takes about 7 bytes a pixel, so pictures of more pixels than this take turns.
const LARGE_PIXELS: u64 = 8_000_000;
static LARGE_TURNS: [Mutex<()>; 2] = [const { Mutex::new(()) }; 2];

pub(crate) struct Image {
    pub bytes: Vec<u8>,
    format: ImageFormat,
    longest_side: u32,
    pixels: u64,
}

fn unreadable(cause: impl std::fmt::Display) -> String {
    format!("the image is not a whole JPEG, PNG, WebP, GIF or BMP file: {cause}")
}

pub(crate) fn extension(bytes: &[u8]) -> &'static str {
    image::guess_format(bytes).map_or("bin", |format| format.extensions_str()[0])
}

impl Image {
    pub fn new(bytes: Vec<u8>, max_pixels: u64) -> Result<Self, String> {
        let format = image::guess_format(&bytes).map_err(unreadable)?;
        let (width, height) =
            ImageReader::with_format(Cursor::new(&bytes), format).into_dimensions().map_err(unreadable)?;
        match u64::from(width) * u64::from(height) {
            0 => Err(unreadable("it has no pixels")),
            pixels if pixels > max_pixels => {
                Err(format!("the image has {width} x {height} pixels, more than {max_pixels}; raise max_image_pixels"))
            }
            pixels => Ok(Self { bytes, format, longest_side: width.max(height), pixels }),
        }
    }

    /// Hands the decoded picture to `shrink`, whose result should be small.
    pub fn decoded<T>(&self, shrink: impl FnOnce(DynamicImage) -> T) -> Result<T, String> {
        let _turn = (self.pixels > LARGE_PIXELS).then(|| LARGE_TURNS[self.bytes.len() % LARGE_TURNS.len()].lock());
        self.decode().map(shrink)
    }

    /// Upright, in RGB, and on white where it is transparent, as a shop shows it.
    fn decode(&self) -> Result<DynamicImage, String> {
        let upright = || -> ImageResult<DynamicImage> {
            let mut decoder = ImageReader::with_format(Cursor::new(&self.bytes), self.format).into_decoder()?;
            let orientation = decoder.orientation()?;
            let mut image = DynamicImage::from_decoder(decoder)?;
            image.apply_orientation(orientation);
            Ok(image)
        };
        let image = upright().map_err(unreadable)?;
        if !image.color().has_alpha() {
            return Ok(image.into_rgb8().into());
        }
        let image = image.into_rgba8();
        let on_white = |x, y| {
            let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
            Rgb([red, green, blue].map(|value| ((value * alpha + 255 * (255 - alpha)) / 255) as u8))
        };
        Ok(RgbImage::from_fn(image.width(), image.height(), on_white).into())
    }

    /// A small JPEG or PNG goes as it is. Anything else becomes a JPEG that every provider takes.
    pub fn data_url(&self) -> Result<String, String> {
        let url = |format: ImageFormat, bytes: &[u8]| {
            format!("data:{};base64,{}", format.to_mime_type(), BASE64_STANDARD.encode(bytes))
        };
        let is_small = self.bytes.len() <= SENT_BYTES && self.longest_side <= SENT_SIDE;
        if is_small && matches!(self.format, ImageFormat::Jpeg | ImageFormat::Png) {
            return Ok(url(self.format, &self.bytes));
        }
        let side = self.longest_side.min(SENT_SIDE);
        let mut bytes = Vec::new();
        let smaller = self.decoded(|image| image.thumbnail(side, side))?;
        smaller.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, 85)).map_err(unreadable)?;
        Ok(url(ImageFormat::Jpeg, &bytes))
    }
}
