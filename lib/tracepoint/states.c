// SPDX-License-Identifier: MIT
#include "tracepoint/states.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

/* Takes a pair such as { 0x02, "D" }, and ignores anything else. */
static void parse_pair(struct pfr_states *states, const char *brace)
{
	char pair[32] = "", *end, letter;

	/* sscanf would measure the whole of the format each time. */
	memcpy(pair, brace, strnlen(brace, sizeof(pair) - 1));

	const uint64_t bit = strtoull(pair + 1, &end, 0);

	if (__builtin_popcountll(bit) != 1 || bit >> PFR_STATE_BITS)
		return;
	if (sscanf(end, " , \"%c", &letter) != 1 || letter <= ' ' || letter > '~')
		return;
	states->letters[__builtin_ctzll(bit)] = letter;
	states->mask |= 2 * bit - 1;
}

/* The print fmt has: __print_flags(REC->prev_state ..., "|", { 0x01, "S" }, { 0x02, "D" }, ...) */
void pfr_states_parse(struct pfr_states *states, const char *format)
{
	const char *call = strstr(format, "__print_flags(REC->prev_state");

	if (!call)
		return;
	for (const char *brace = strchr(call, '{'); brace; brace = strchr(brace + 1, '{'))
		parse_pair(states, brace);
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

enum perfring_state pfr_states_interpret(const struct pfr_states *states, int64_t prev_state,
					 char *letters)
{
	const uint64_t mask = states->mask;
	enum perfring_state state = PERFRING_STATE_UNKNOWN;
	char unwanted[PERFRING_STATE_TEXT_SIZE];
	char *text = letters ? letters : unwanted;
	size_t length = 0;

	for (uint64_t bits = (uint64_t)prev_state & mask; bits; bits &= bits - 1) {
		const char letter = states->letters[__builtin_ctzll(bits)];

		if (length > 0)
			text[length++] = '|';
		text[length++] = (char)(letter ? letter : '?');
		/* The later states of the enum are the more exact, as idle is beside D. */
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
