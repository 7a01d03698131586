// SPDX-License-Identifier: MIT
/* Reading fields from raw data, which is not aligned. */
#include <string.h>

#include <perfring/tracepoint.h>

#include "base/compiler.h"

static PFR_ALWAYS_INLINE int64_t load(const void *at, size_t size, bool is_swapped, bool is_signed)
{
	uint64_t wide;
	uint32_t word;
	uint16_t half;

	if (size == sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		word = is_swapped ? __builtin_bswap32(word) : word;
		return is_signed ? (int64_t)(int32_t)word : (int64_t)word;
	}
	if (size == sizeof(wide)) {
		memcpy(&wide, at, sizeof(wide));
		return (int64_t)(is_swapped ? __builtin_bswap64(wide) : wide);
	}
	if (size == sizeof(half)) {
		memcpy(&half, at, sizeof(half));
		half = is_swapped ? __builtin_bswap16(half) : half;
		return is_signed ? (int16_t)half : half;
	}
	return is_signed ? *(const int8_t *)at : *(const uint8_t *)at;
}

bool perfring_field_number(const struct perfring_field *field, struct perfring_bytes raw,
			   int64_t *number)
{
	if (PFR_UNLIKELY(field->kind != PERFRING_FIELD_NUMBER ||
			 field->offset + field->size > raw.size))
		return false;
	*number = load((const char *)raw.data + field->offset, field->size, field->is_swapped,
		       field->is_signed);
	return true;
}

bool perfring_field_bytes(const struct perfring_field *field, struct perfring_bytes raw,
			  struct perfring_bytes *bytes)
{
	const char *data = raw.data;
	size_t offset = field->offset, size = field->size;

	if (!data || offset + size > raw.size)
		return false;
	if (field->is_dynamic) {
		/* The upper half is the length, and the lower half the offset. */
		const uint32_t place = (uint32_t)load(data + offset, 4, field->is_swapped, false);

		offset = (place & 0xffff) + (field->is_relative ? offset + size : 0);
		size = place >> 16;
		if (offset + size > raw.size)
			return false;
	} else if (size == 0) {
		size = raw.size - offset; /* a flexible array member */
	}
	bytes->data = data + offset;
	bytes->size = field->kind == PERFRING_FIELD_STRING ? strnlen(data + offset, size) : size;
	return true;
}

bool perfring_field_element(const struct perfring_field *field, struct perfring_bytes raw,
			    size_t index, int64_t *number)
{
	struct perfring_bytes bytes;

	if (!perfring_field_bytes(field, raw, &bytes) || index >= bytes.size / field->element_size)
		return false;
	*number = load((const char *)bytes.data + index * field->element_size, field->element_size,
		       field->is_swapped, field->is_signed);
	return true;
}
