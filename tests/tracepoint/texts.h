/* SPDX-License-Identifier: MIT */
/* Made-up formats, for the tests and as fuzzing seeds. */
#ifndef TESTS_TRACEPOINT_TEXTS_H
#define TESTS_TRACEPOINT_TEXTS_H

#define FIELD(declaration, offset, size, is_signed)                                                \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

#define FORMAT(name, fields, print)                                                                \
	"name: " name "\nID: 42\nformat:\n" FIELD("unsigned short common_type", 0, 2, 0)           \
		FIELD("unsigned char common_flags", 2, 1, 0)                                       \
			FIELD("int common_pid", 4, 4, 1) "\n" fields "\nprint fmt: " print "\n"

/* clang-format off */
#define EVERY_KIND_FORMAT                                                                          \
	FORMAT("9p_kinds",                                                                         \
	       FIELD("short small", 8, 2, 1)                                                       \
	       FIELD("u16 pair[2]", 10, 4, 0)                                                      \
	       FIELD("__u8 address[sizeof(struct in_addr) / 2]", 14, 2, 0)                         \
	       FIELD("const char __attribute__((user)) * where", 16, 4, 0)                         \
	       FIELD("char comm[TASK_COMM_LEN]", 20, 4, 1)                                         \
	       FIELD("__data_loc char[] path", 24, 4, 1)                                           \
	       FIELD("__rel_loc u32[] words", 28, 4, 0)                                            \
	       FIELD("s64 wide", 32, 8, 1)                                                         \
	       FIELD("char rest[]", 40, 0, 0),                                                     \
	       "\"%d\", 1 / 0")

/* The state is a 4-byte long in an unusual place, and 2048 marks preemption, as in Linux 4.4. */
#define OLD_SWITCH_FORMAT                                                                          \
	FORMAT("sched_switch", FIELD("long prev_state", 12, 4, 1),                                 \
	       "\"%s%s\", REC->prev_state & (2048-1) ? __print_flags(REC->prev_state & (2048-1), " \
	       "\"|\", { 1, \"S\"} , { 2, \"D\" }, { 4, \"T\" }, { 16, \"Z\" }, { 128, \"K\" }, "  \
	       "{ 256, \"W\" }, { 1024, \"N\" }) : \"R\", REC->prev_state & 2048 ? \"+\" : \"\"")

#define NEW_SWITCH_FORMAT                                                                          \
	FORMAT("sched_switch", FIELD("long prev_state", 32, 8, 1),                                 \
	       "\"%s\", __print_flags(REC->prev_state & 0xff, \"|\", { 0x00000001, \"S\" }, "      \
	       "{ 0x00000002, \"D\" }, { 0x00000020, \"Z\" }, { 0x00000080, \"I\" })")
/* clang-format on */

#endif
