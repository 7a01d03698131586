// SPDX-License-Identifier: MIT
/* What a hit says about tasks: who ran, whom it is about, and why one left the CPU. */
#include <stdio.h>
#include <string.h>

#include "base/compiler.h"
#include "tracepoint/format.h"

/* Bits of common_flags. No format describes them, and they have never moved. */
#define FLAG_HARDIRQ 0x08
#define FLAG_SOFTIRQ 0x10
#define FLAG_NMI 0x40

static bool is_about_another_task(const struct perfring_tracepoint *tracepoint)
{
	static const char *const prefixes[] = { "sched_wak", "sched_stat_", "sched_migrate_task" };

	for (size_t i = 0; i < PFR_COUNT(prefixes); i++)
		if (strncmp(tracepoint->name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

/* The print fmt has: __print_flags(REC->prev_state ..., "|", { 0x01, "S" }, { 0x02, "D" }, ...) */
static void read_state_letters(struct perfring_tracepoint *tracepoint)
{
	const char *at = strstr(tracepoint->source.text, "__print_flags(REC->prev_state");

	while (at && (at = strchr(at, '{'))) {
		char pair[32] = "", *end, letter;

		memcpy(pair, at, strnlen(at, sizeof(pair) - 1));
		at++;
		const uint64_t bit = strtoull(pair + 1, &end, 0);

		if (__builtin_popcountll(bit) != 1 || bit >> PFR_STATE_BITS ||
		    sscanf(end, " , \"%c", &letter) != 1 || letter <= ' ' || letter > '~')
			continue;
		tracepoint->state_letters[__builtin_ctzll(bit)] = letter;
		tracepoint->state_mask |= 2 * bit - 1;
	}
}

void pfr_tracepoint_resolve(struct perfring_tracepoint *tracepoint)
{
	perfring_tracepoint_field(tracepoint, "common_flags", &tracepoint->flags, NULL);
	perfring_tracepoint_field(tracepoint, "common_pid", &tracepoint->current, NULL);
	if (!is_about_another_task(tracepoint) ||
	    perfring_tracepoint_field(tracepoint, "pid", &tracepoint->target, NULL) < 0)
		tracepoint->target = tracepoint->current;
	read_state_letters(tracepoint);
}

static int32_t number_or(const struct perfring_field *field, struct perfring_bytes raw,
			 int32_t absent)
{
	int64_t number;

	return field && perfring_field_number(field, raw, &number) ? (int32_t)number : absent;
}

struct perfring_hit perfring_tracepoint_hit(const struct perfring_tracepoint *tracepoint,
					    struct perfring_bytes raw)
{
	const int32_t flags = number_or(tracepoint->flags, raw, 0);

	return (struct perfring_hit){
		.context = flags & FLAG_NMI	  ? PERFRING_CONTEXT_NMI
			   : flags & FLAG_HARDIRQ ? PERFRING_CONTEXT_HARDIRQ
			   : flags & FLAG_SOFTIRQ ? PERFRING_CONTEXT_SOFTIRQ
						  : PERFRING_CONTEXT_TASK,
		.current_tid = number_or(tracepoint->current, raw, -1),
		.target_tid = number_or(tracepoint->target, raw, -1),
	};
}

static enum perfring_state state_of_letter(char letter)
{
	switch (letter) {
	case 'S':
		return PERFRING_STATE_INTERRUPTIBLE;
	case 'D':
		return PERFRING_STATE_UNINTERRUPTIBLE;
	case 'T':
	case 't':
		return PERFRING_STATE_STOPPED;
	case 'X':
	case 'x':
	case 'Z':
		return PERFRING_STATE_DEAD;
	case 'I':
	case 'P':
	case 'N': /* older kernels write idle as D|N */
		return PERFRING_STATE_IDLE;
	default:
		return PERFRING_STATE_UNKNOWN;
	}
}

enum perfring_state perfring_tracepoint_state(const struct perfring_tracepoint *tracepoint,
					      int64_t prev_state, char *letters)
{
	const uint64_t mask = tracepoint->state_mask;
	enum perfring_state state = PERFRING_STATE_UNKNOWN;
	char unwanted[PERFRING_STATE_TEXT_SIZE];
	char *text = letters ? letters : unwanted;
	size_t length = 0;

	for (uint64_t bits = (uint64_t)prev_state & mask; bits; bits &= bits - 1) {
		const char letter = tracepoint->state_letters[__builtin_ctzll(bits)];

		if (length > 0)
			text[length++] = '|';
		text[length++] = (char)(letter ? letter : '?');
		state = PFR_MAX(state, state_of_letter(letter));
	}
	if (length == 0) {
		text[length++] = mask ? 'R' : '?';
		state = mask ? PERFRING_STATE_RUNNABLE : PERFRING_STATE_UNKNOWN;
	}
	/* The bit above the letters marks preemption, whatever the task was about to do. */
	if (mask && ((uint64_t)prev_state & (mask + 1))) {
		text[length++] = '+';
		state = PERFRING_STATE_RUNNABLE;
	}
	text[length] = '\0';
	return state;
}
