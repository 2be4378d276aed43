/* A Level Zero program: program SCENARIO MODULE [OTHER_MODULE]. With -DOPEN_LOADER it opens the loader itself, as
 * SYCL runtimes and Python do; otherwise it is linked to it. It prints "done" and exits with status 0. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <level_zero/ze_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OPEN_LOADER
#define ZE(function) ((__typeof__(&function))dlsym(dlopen("libze_loader.so.1", RTLD_LAZY | RTLD_LOCAL), #function))
#else
#define ZE(function) function
#endif

static ze_module_handle_t load(const char *path) {
    static uint8_t bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    assert(file);
    ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC, .format = ZE_MODULE_FORMAT_NATIVE};
    desc.inputSize = fread(bytes, 1, sizeof bytes, file);
    desc.pInputModule = bytes;
    fclose(file);
    ze_module_handle_t module;
    assert(ZE(zeModuleCreate)(NULL, NULL, &desc, &module, NULL) == ZE_RESULT_SUCCESS);
    return module;
}

static ze_result_t create_named(ze_module_handle_t module, const char *name) {
    ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    ze_kernel_handle_t kernel;
    return ZE(zeKernelCreate)(module, &desc, &kernel);
}

static void *create(void *module) {
    assert(create_named(module, "row_error") == ZE_RESULT_SUCCESS);
    return NULL;
}

int main(int argc, char **argv) {
    assert(argc >= 3);
    alarm(60);
#ifdef OPEN_LOADER
    assert(!dlsym(RTLD_DEFAULT, "zeInit") && dlerror());
#endif
    /* The search starts after the caller, so the collector's functions come next only if the caller is still us. */
    assert(dlsym(RTLD_NEXT, "dlsym") == (void *)dlsym);
    setenv("ZE_AFFINITY_MASK", "3", 1);
    assert(ZE(zeInit)(ZE_INIT_FLAG_GPU_ONLY) == ZE_RESULT_SUCCESS);

    const char *scenario = argv[1];
    ze_module_handle_t module = load(argv[2]);
    pthread_t threads[2];
    if (!strcmp(scenario, "threads")) {
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, create, module);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
        create(module);
    } else if (!strcmp(scenario, "reuse")) {
        create(module);
        ZE(zeModuleDestroy)(module);
        assert(load(argv[3]) == module);
        create(module);
    } else if (!strcmp(scenario, "fork")) {
        /* The child is made while another thread is in the middle of saving. */
        ze_module_handle_t other = load(argv[3]);
        pthread_create(&threads[0], NULL, create, module);
        usleep(5000);
        if (fork() == 0) {
            alarm(60);
            create(other);
            _exit(0);
        }
        int status;
        assert(wait(&status) > 0 && status == 0);
        pthread_join(threads[0], NULL);
    } else {
        assert(!strcmp(scenario, "no-kernel"));
        assert(create_named(module, "missing") == ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
    }
    puts("done");
}
