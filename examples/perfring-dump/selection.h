/* SPDX-License-Identifier: MIT */
/*
 * The samples of one event, by its name. In a group whose leader alone samples, as in "{a,b}:S", a
 * member has no samples of its own: each of the leader's holds the member's count so far.
 */
#ifndef DUMP_SELECTION_H
#define DUMP_SELECTION_H

#include <perfring/stream.h>

struct selection;

int selection_new(struct selection **selection, const struct perfring_stream *stream,
		  const char *name, struct perfring_error *error);
void selection_free(struct selection *selection);

/*
 * Returns 1 to keep a sample, and 0 to leave it out. A leader's sample becomes the member's, with
 * what that counted since the sample before as its period. It is then valid until the next call.
 */
int selection_apply(struct selection *selection, struct perfring_record *sample,
		    struct perfring_error *error);

bool selection_has_matched(const struct selection *selection);

#endif
