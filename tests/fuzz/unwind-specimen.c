// SPDX-License-Identifier: MIT
/* A small library with inlining, a PLT, a C++ name and uncommon rows, to start fuzzing from. */
int imported(void *memory);
int realigned(unsigned int size) __asm__("_ZN5outer9realignedEj");
int plain(int number);

static inline int inlined(int number)
{
	return imported(&number) + 1;
}

int realigned(unsigned int size)
{
	_Alignas(64) char aligned[64];

	return imported(__builtin_alloca(size)) + imported(aligned);
}

int plain(int number)
{
	return number > 3 ? inlined(number) * plain(number - 1) : 0;
}

#ifdef __x86_64__
/* With no table; then a trampoline whose CFA is an expression. */
__asm__(".text\n.type bare, @function\nbare: push %rbp; mov %rsp, %rbp; sub $40, %rsp\n"
	"test %edi, %edi; jz 1f; call bare; 1: leave; ret\n.size bare, . - bare\n"
	".type back, @function\nback: .cfi_startproc; .cfi_signal_frame\n"
	".cfi_escape 0x0f, 6, 0x77, 8, 0x06, 0x38, 0x22, 0x96\n"
	".cfi_escape 0x10, 16, 2, 0x77, 24\n"
	"mov $15, %rax; syscall; .cfi_endproc\n.size back, . - back");
#endif
