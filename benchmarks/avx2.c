// Preloaded into a process, this makes the processor describe itself as one without wider vectors than AVX2's.
// Linux turns each CPUID instruction of this process into a signal, whose handler gives the reduced answer.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL || *(unsigned short *)registers[REG_RIP] != 0xA20F) {
        signal(number, SIG_DFL);  // a real fault
        return;
    }
    unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, part, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && part == 0) {
        b &= ~0xDC230000;  // AVX-512 F, DQ, IFMA, PF, ER, CD, BW and VL
        c &= ~0x00005942;  // VBMI, VBMI2, GFNI, VNNI, BITALG and VPOPCNTDQ
        d &= ~0x03C0010C;  // 4VNNIW, 4FMAPS, VP2INTERSECT, FP16 and AMX
    }
    if (leaf == 7 && part == 1) a = d = 0;  // AVX-VNNI, BF16, AVX-IFMA and AVX10
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    // The compiler and Redis handle the signal themselves.
    if (!strstr(program_invocation_short_name, "python")) return;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (allow_cpuid(0)) {
        perror("This processor cannot be held to AVX2");
        _exit(1);
    }
}
