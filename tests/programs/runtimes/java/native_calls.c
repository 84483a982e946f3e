// SPDX-License-Identifier: GPL-2.0-only
/* The native methods of the class Native in Work.java. */
#include <jni.h>

#include "../../work.h"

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
