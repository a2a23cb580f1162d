/* Telling the types of core apart, in the ways that kernels describe them. */
#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/perf/core_types.h"
#include "tests/unit/perf/simulated_kernel.h"

static const struct kernel *kernel;
static struct pmu_list pmus;
static struct core_types cores;

static int boot(void **state) {
    (void)state;
    kernel = simulated_kernel_boot(&(struct simulated_machine){.elf_machine = EM_ARM, .online_cpus = "0,2-3"});
    return 0;
}

static int halt(void **state) {
    pmu_list_deinit(&pmus);
    return simulated_kernel_halt(state);
}

static void read_types(const char *cpuinfo) {
    simulated_file("proc/cpuinfo", "%s", cpuinfo);
    pmus = pmu_list_read(kernel);
    core_types_read(kernel, &pmus, &cores);
}

static void x86_gives_its_identity_and_its_threads(void **state) {
    (void)state;
    simulated_file("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,241-243\n");
    read_types("processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 11\nmodel\t\t: 1\nmodel name\t: 0b/01\n"
               "stepping\t: 3\n");
    assert_int_equal(cores.count, 1);
    const struct core_identity expected = {"GenuineIntel", 11, 1, 3, 0, 0};
    assert_memory_equal(&cores.types[0].identity, &expected, sizeof expected);
    assert_int_equal(cores.types[0].threads_per_core, 4);
    assert_null(cores.types[0].pmu);
}

static void an_old_arm_kernel_names_the_part_once_for_all(void **state) {
    (void)state;
    read_types("Processor\t: ARMv7\nprocessor\t: 0\n\nprocessor\t: 2\n\nprocessor\t: 3\n\nCPU implementer\t: 0x41\n"
               "CPU part\t: 0xc09\n");
    assert_int_equal(cores.count, 1);
    assert_int_equal(cores.types[0].identity.part, 0xc09);
    assert_int_equal(cpu_mask_count(&cores.types[0].cpus), 3);
}

static void parts_differ_without_any_pmu(void **state) {
    (void)state;
    read_types("processor : 0\nCPU implementer : 0x41\nCPU part : 0xd03\nprocessor : 2\nCPU implementer : 0x41\n"
               "CPU part : 0xd08\nprocessor : 3\nCPU implementer : 0x41\nCPU part : 0xd03\n");
    assert_int_equal(cores.count, 2);
    assert_int_equal(cores.types[0].cpus.bits[0], 0x9);
    assert_int_equal(cores.types[1].identity.part, 0xd08);
}

static void pmus_differ_where_identities_do_not(void **state) {
    (void)state;
    simulated_big_little();
    read_types("");
    assert_int_equal(cores.count, 2);
    assert_int_equal(cores.types[1].first_cpu, 2);
    assert_string_equal(cores.types[1].pmu->name, "armv8_cortex_a72");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(x86_gives_its_identity_and_its_threads, boot, halt),
        cmocka_unit_test_setup_teardown(an_old_arm_kernel_names_the_part_once_for_all, boot, halt),
        cmocka_unit_test_setup_teardown(parts_differ_without_any_pmu, boot, halt),
        cmocka_unit_test_setup_teardown(pmus_differ_where_identities_do_not, boot, halt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
