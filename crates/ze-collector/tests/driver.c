/* A Level Zero driver without a GPU, for the real loader to load through ZE_ENABLE_ALT_DRIVERS. A module is the bytes
 * that it was created from. The environment makes it misbehave:
 *   DRIVER_NO_DEBUG_INFO   zetModuleGetDebugInfo fails
 *   DRIVER_NO_BINARY       so does zeModuleGetNativeBinary
 *   DRIVER_HUGE            both claim an impossible size
 *   DRIVER_LOG             calls are printed to standard output */
#include <level_zero/ze_ddi.h>
#include <level_zero/zet_ddi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct _ze_module_handle_t {
    atomic_bool in_use;
    size_t size;
    uint8_t *bytes;
};

/* The first free one is taken, so handles are reused at once. */
static struct _ze_module_handle_t modules[64];

static ze_result_t init(ze_init_flags_t flags) {
    const char *mask = getenv("ZE_AFFINITY_MASK");
    if (getenv("DRIVER_LOG")) dprintf(1, "init flags=%u mask=%s\n", flags, mask ? mask : "none");
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device, const ze_module_desc_t *desc,
                                 ze_module_handle_t *result, ze_module_build_log_handle_t *log) {
    ze_module_handle_t module = modules;
    while (atomic_exchange(&module->in_use, 1)) module++;
    module->size = desc->inputSize;
    module->bytes = memcpy(malloc(desc->inputSize), desc->pInputModule, desc->inputSize);
    *result = module;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_module(ze_module_handle_t module) {
    free(module->bytes);
    module->in_use = 0;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t copy_out(ze_module_handle_t module, size_t *size, uint8_t *bytes) {
    *size = getenv("DRIVER_HUGE") ? (size_t)1 << 60 : module->size;
    if (bytes) memcpy(bytes, module->bytes, module->size);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t native_binary(ze_module_handle_t module, size_t *size, uint8_t *bytes) {
    return getenv("DRIVER_NO_BINARY") ? ZE_RESULT_ERROR_UNKNOWN : copy_out(module, size, bytes);
}

static ze_result_t debug_info(ze_module_handle_t module, zet_module_debug_info_format_t format, size_t *size,
                              uint8_t *bytes) {
    if (getenv("DRIVER_NO_DEBUG_INFO") || format != ZET_MODULE_DEBUG_INFO_FORMAT_ELF_DWARF)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (bytes && getenv("DRIVER_LOG")) dprintf(1, "fetch\n");
    usleep(10000); /* Long enough for other threads to arrive, and to fork. */
    return copy_out(module, size, bytes);
}

static ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t *desc, ze_kernel_handle_t *kernel) {
    *kernel = (ze_kernel_handle_t)module;
    return strcmp(desc->pKernelName, "missing") ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
}

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t version, ze_global_dditable_t *table) {
    table->pfnInit = init;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleProcAddrTable(ze_api_version_t version, ze_module_dditable_t *table) {
    table->pfnCreate = create_module;
    table->pfnDestroy = destroy_module;
    table->pfnGetNativeBinary = native_binary;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t version, ze_kernel_dditable_t *table) {
    table->pfnCreate = create_kernel;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetGetModuleProcAddrTable(ze_api_version_t version, zet_module_dditable_t *table) {
    table->pfnGetDebugInfo = debug_info;
    return ZE_RESULT_SUCCESS;
}
