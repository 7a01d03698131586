/* SPDX-License-Identifier: MIT */
/**
 * report - a profile as folded stacks, pprof, a flame graph or JSON; safe text and JSON of your own
 *
 * Thread names, paths and symbols come from the traced program, and may hold any bytes. Every call
 * here keeps them text: valid UTF-8, with no control character and no change of direction.
 *
 * In a report, a kernel function has "_[k]" after its name, a cut stack has "[cut]" as its
 * outermost frame, and a stack without frames is "[unknown]".
 */
#ifndef PERFRING_REPORT_H
#define PERFRING_REPORT_H

#include <stdio.h>

#include <perfring/profile.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The formats. All but pprof merge the stacks that read the same. */
enum perfring_report {
	PERFRING_REPORT_FOLDED, /* sorted lines of "thread;outermost;...;innermost VALUE" */
	PERFRING_REPORT_PPROF,	/* profile.proto; compressed, unless built without zlib */
	PERFRING_REPORT_SVG,	/* a flame graph with zoom and search, in one file */
	PERFRING_REPORT_JSON,	/* one object on one line, with every label and value */
};

/** How to write a report. A format ignores what it has no place for. */
struct perfring_report_options {
	size_t size;
	/*
	 * The name of the value that folded stacks count, that gives a box its width, and that
	 * pprof shows first. By default the last; but where all samples have the same period,
	 * folded stacks and flame graphs count the samples.
	 */
	const char *value;
	/* The labels below each folded stack and flame, then NULL. By default the first. */
	const char *const *roots;
	uint64_t divisor;	  /* for folded stacks; a line that rounds to 0 is left out */
	const char *title;	  /* of a flame graph */
	const char *const *notes; /* sentences for the reader, then NULL */
	uint64_t time_ns;	  /* the start, since 1970; by default known for live samples */
	uint64_t duration_ns;	  /* by default from the first sample to the last */
	uint64_t period;	  /* of sampling, in the last value's unit; by default the mean */

	/* Writes what a box of the flame graph says after its name, given the box's sums. */
	void (*describe)(char *text, size_t size, const uint64_t *values, double percent,
			 void *context);
	/*
	 * Returns how many of an entry's innermost frames pprof is to hide, so that its caller is
	 * charged. They stay in the file. A function that another stack shows is not hidden.
	 */
	size_t (*hidden_frames)(const struct perfring_entry *entry, void *context);
	void *context;

	bool inlined;	/* give inlined calls a frame each; pprof has them anyway */
	bool no_source; /* leave files, lines and inlined calls out of pprof, which is quicker */
	bool reserved[6];
};

/** Names the profile's frames, writes it to `file`, and flushes that. */
PERFRING_API int perfring_profile_write(struct perfring_profile *profile,
					enum perfring_report format, FILE *file,
					const struct perfring_report_options *options,
					struct perfring_error *error);

/** Takes the next bytes of a report. Returns 0, or a negative errno that ends the report. */
typedef int perfring_sink_fn(const void *bytes, size_t size, void *context);

/** Does as `perfring_profile_write`, but hands the bytes to `sink`. */
PERFRING_API int perfring_profile_send(struct perfring_profile *profile,
				       enum perfring_report format, perfring_sink_fn *sink,
				       void *context, const struct perfring_report_options *options,
				       struct perfring_error *error);

/**
 * Writes `text` for a terminal, with each unsafe byte as \xNN. Returns how many columns that
 * took, for padding a table. The file's error flag tells of a failure.
 */
PERFRING_API size_t perfring_text_write(FILE *file, const char *text);

/**
 * Escapes `text` as `perfring_text_write` does, into `buffer`, which needs four times its length
 * and one byte more. Returns the address of the NUL that ends it.
 */
PERFRING_API char *perfring_text_escape(char *buffer, const char *text);

/** How a printer writes its values. */
enum perfring_syntax {
	PERFRING_SYNTAX_JSON,  /* a byte that is not UTF-8 becomes U+FFFD */
	PERFRING_SYNTAX_PLAIN, /* for people: name=value, with strings as for a terminal */
};

struct perfring_printer;

/**
 * Makes a printer, which writes named values to `file` through a buffer of its own.
 *
 * The calls that add a value put in the separators, except between outermost JSON values. They
 * cannot fail: the first failure is kept for `perfring_printer_flush`. Their `name` is NULL inside
 * an array, and for an outermost JSON value.
 */
PERFRING_API int perfring_printer_new(struct perfring_printer **printer, FILE *file,
				      enum perfring_syntax syntax, struct perfring_error *error);

/** Frees a printer. What was not flushed is dropped. */
PERFRING_API void perfring_printer_free(struct perfring_printer *printer);

/** Hands the buffer to the file, and flushes that. Fails if any write so far has failed. */
PERFRING_API int perfring_printer_flush(struct perfring_printer *printer,
					struct perfring_error *error);

/** Begins an object if `bracket` is '{', and an array if it is '['. */
PERFRING_API void perfring_printer_open(struct perfring_printer *printer, const char *name,
					char bracket);

/** Ends an object if `bracket` is '}', and an array if it is ']'. */
PERFRING_API void perfring_printer_close(struct perfring_printer *printer, char bracket);

/** Adds a string. */
PERFRING_API void perfring_printer_string(struct perfring_printer *printer, const char *name,
					  const char *text);

/** Adds a string of `size` bytes, which need no NUL after them. */
PERFRING_API void perfring_printer_sized_string(struct perfring_printer *printer, const char *name,
						const char *text, size_t size);

/** Adds a number. */
PERFRING_API void perfring_printer_unsigned(struct perfring_printer *printer, const char *name,
					    uint64_t number);

/** Adds a number that may be negative. */
PERFRING_API void perfring_printer_signed(struct perfring_printer *printer, const char *name,
					  int64_t number);

/** Adds `number` with a point before its last `places` digits, of which there are at most 19. */
PERFRING_API void perfring_printer_decimal(struct perfring_printer *printer, const char *name,
					   uint64_t number, unsigned int places);

/** Adds a number in hexadecimal. In JSON it is a string, since readers round numbers to 53 bits. */
PERFRING_API void perfring_printer_address(struct perfring_printer *printer, const char *name,
					   uint64_t address);

/** Adds an array of addresses, such as a callchain. */
PERFRING_API void perfring_printer_addresses(struct perfring_printer *printer, const char *name,
					     const uint64_t *addresses, size_t count);

/** Adds bytes as a string of two hexadecimal digits for each. */
PERFRING_API void perfring_printer_hex(struct perfring_printer *printer, const char *name,
				       const void *bytes, size_t size);

/** Adds true or false. */
PERFRING_API void perfring_printer_bool(struct perfring_printer *printer, const char *name,
					bool value);

/** Writes bytes as they are, such as the newline after a value. */
PERFRING_API void perfring_printer_raw(struct perfring_printer *printer, const char *bytes,
				       size_t size);

#ifdef __cplusplus
}
#endif

#endif
