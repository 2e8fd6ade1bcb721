"""`masked_views` in one launch on a GPU, straight into the model's input and in its precision."""

import torch
import triton
import triton.language as tl

PIXELS_PER_PROGRAM = 1024


@triton.jit
def masked_views_kernel(
    images: tl.tensor,
    fills: tl.tensor,
    features: tl.tensor,
    views: tl.tensor,
    normalisation: tl.tensor,
    out: tl.tensor,
    pixel_count: tl.tensor,
    ONE_FILL: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    # Views vary fastest, so the programs that read one block of an image run together, and find it in the cache.
    view = tl.program_id(0).to(tl.int64)
    pixel = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    real = pixel < pixel_count
    image = tl.load(views + 2 * view).to(tl.int64)
    at = image * pixel_count + pixel
    gone = tl.load(features + at, mask=real, other=0) == tl.load(views + 2 * view + 1)
    for channel in tl.static_range(3):
        if ONE_FILL:
            fill = tl.load(fills + image * 3 + channel)
        else:
            fill = tl.load(fills + at * 3 + channel, mask=real & gone, other=0)
        kept = tl.load(images + at * 3 + channel, mask=real, other=0)
        scale, shift = tl.load(normalisation + channel), tl.load(normalisation + 3 + channel)
        value = tl.where(gone, fill.to(tl.float32), kept.to(tl.float32)) * scale + shift
        tl.store(out + (view * 3 + channel) * pixel_count + pixel, value.to(out.dtype.element_ty), mask=real)


def masked_views(
    images: torch.Tensor,
    fills: torch.Tensor,
    features: torch.Tensor,
    views: torch.Tensor,
    normalisation: torch.Tensor,
    out: torch.Tensor,
) -> None:
    pixels, one_fill = images.shape[1], fills.shape[1] == 1
    with torch.cuda.device_of(images):
        grid = (len(views), triton.cdiv(pixels, PIXELS_PER_PROGRAM))
        masked_views_kernel[grid](
            images,
            fills,
            features,
            views,
            normalisation,
            out,
            pixels,
            one_fill,
            PIXELS_PER_PROGRAM,
            enable_fp_fusion=True,
        )
