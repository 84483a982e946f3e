// SPDX-License-Identifier: GPL-2.0-only
/* The native methods of the class Native in Work.java, and an agent. */
#include <dlfcn.h>
#include <jni.h>

#include "../../work.h"

JNIEXPORT jlong JNICALL Java_Native_down(JNIEnv *env, jclass class, jlong turns);
JNIEXPORT jlong JNICALL Java_Native_nothing(JNIEnv *env, jclass class);
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved);

DEFINE_MULTIPLIER(work_in_c, 7)

JNIEXPORT jlong JNICALL Java_Native_down(JNIEnv *env, jclass class, jlong turns)
{
	jmethodID up = (*env)->GetStaticMethodID(env, class, "up", "(J)J");

	work_in_c(turns);
	return (*env)->CallStaticLongMethod(env, class, up, turns) + 1;
}

JNIEXPORT jlong JNICALL Java_Native_nothing(JNIEnv *env, jclass class)
{
	return 0;
}

/* As an agent, it makes the JVM look like a version whose compiled methods have another form. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	char *entry = *(char **)dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
	uint64_t stride = *(uint64_t *)dlsym(RTLD_DEFAULT, "gHotSpotVMStructEntryArrayStride");
	uint64_t offset = *(uint64_t *)dlsym(RTLD_DEFAULT, "gHotSpotVMStructEntryFieldNameOffset");

	for (const char **name; *(name = (const char **)(entry + offset)); entry += stride)
		if (!strcmp(*name, "_scopes_pcs_offset"))
			*name = "_renamed";
	return 0;
}
