// SPDX-License-Identifier: GPL-2.0-only
// java Work MS CASE...: runs each case for that much CPU time. Each case is a class in here.
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.security.MessageDigest;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.LongUnaryOperator;
import java.util.zip.CRC32;

public abstract class Work {
    static volatile long sink;

    abstract void round() throws Throwable;

    static long cpuMs() throws IOException {
        try (var stat = new FileInputStream("/proc/thread-self/stat")) {
            String text = new String(stat.readAllBytes());
            String[] fields = text.substring(text.lastIndexOf(')')).split(" ");
            return 10 * (Long.parseLong(fields[12]) + Long.parseLong(fields[13]));
        }
    }

    void repeat(long ms) throws Throwable {
        for (long end = cpuMs() + ms; cpuMs() < end;)
            round();
    }

    public static void main(String[] words) throws Throwable {
        System.out.println("started");
        for (int i = 1; i < words.length; i++) {
            var work = (Work) Class.forName(words[i]).getDeclaredConstructor().newInstance();
            work.repeat(Long.parseLong(words[0]));
        }
    }
}

// Works 1:3 in light and heavy. A long counter keeps a safepoint, and so a line, in each loop.
class Ratio extends Work {
    static long light(long turns) {
        long x = turns;
        for (long i = 0; i != turns; i++) x = x * x + 3;
        return x;
    }

    static long heavy(long turns) {
        long x = turns;
        for (long i = 0; i != turns; i++) x = x * x + 5;
        return x;
    }

    static long both(long turns) {
        return light(turns)
            + heavy(3 * turns);
    }

    void round() {
        for (int i = 0; i < 100; i++)
            sink = both(2000 + sink % 7);
    }
}

// Nearly all of its time goes to calls and returns, direct and through both kinds of table.
class Calls extends Work {
    interface Step { long take(long x); }

    static abstract class Shape implements Step { abstract long area(long x); }

    static class Dot extends Shape {
        long area(long x) { return x + 1; }
        public long take(long x) { return area(x); }
    }

    static class Line extends Shape {
        long area(long x) { return mix((int) x); }
        public long take(long x) { return x ^ 5; }
    }

    static class Box extends Shape {
        synchronized long area(long x) { return mix(x, 1, 2, 3, 4, 5, 6, 7, 8); }
        public long take(long x) { return fib((int) x & 3); }
    }

    final Shape[] shapes = { new Dot(), new Line(), new Box() };

    static long mix(int a) { return a * 3; }

    static long mix(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
        return a + b * c + d * e + f * g + h * i;
    }

    static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

    static long byClass(Shape shape, long x) { return shape.area(x); }

    static long byInterface(Step step, long x) { return step.take(x); }

    void round() {
        long x = 0;
        for (int i = 0; i < 100000; i++) {
            x += byClass(shapes[i % 3], i);
            x += byInterface(shapes[i % 3], i);
        }
        sink = x;
    }
}

// The JVM has its own code for what these call.
class Intrinsics extends Work {
    final byte[] bytes = new byte[1 << 14];
    final long[] from = new long[1 << 12], to = new long[1 << 12];

    void copy() { System.arraycopy(from, 0, to, 0, from.length); }

    void hash() throws Exception { sink = MessageDigest.getInstance("SHA-256").digest(bytes)[0]; }

    void check() { new CRC32().update(bytes); }

    void wave(int x) { sink = (long) (Math.sin(x) + Math.sqrt(x)); }

    void duplicate() { sink = to.clone()[0]; }

    void allocate() { sink = new int[300][2].length; }

    void round() throws Exception {
        hash();
        for (int i = 0; i < 200; i++) {
            copy();
            check();
            duplicate();
            allocate();
            for (int j = 0; j < 100; j++)
                wave(j);
        }
    }
}

class Handles extends Work {
    MethodHandle handle = MethodHandles.lookup().findStatic(
        Handles.class, "target", MethodType.methodType(long.class, long.class));
    LongUnaryOperator lambda = x -> Ratio.light(x);

    Handles() throws Exception {}

    static long target(long x) { return Ratio.heavy(x); }

    void round() throws Throwable {
        for (int i = 0; i < 20000; i++) {
            sink = (long) handle.invokeExact(20L);
            sink = lambda.applyAsLong(20);
        }
    }
}

class Throws extends Work {
    static void fail(int depth) {
        if (depth == 0)
            throw new IllegalStateException();
        pass(depth - 1);
    }

    static void pass(int depth) { fail(depth); }

    void round() {
        for (int i = 0; i < 500; i++) {
            try {
                fail(8);
            } catch (IllegalStateException e) {
                sink++;
            }
        }
    }
}

// Calls C, which calls back. The library is native_calls.c.
class Native extends Work {
    static { System.load(System.getProperty("library")); }

    static native long down(long turns);

    static native long nothing();

    static long up(long turns) { return Ratio.light(turns); }

    void round() {
        for (int i = 0; i < 1000; i++) {
            sink = down(1000);
            for (int j = 0; j < 50; j++)
                sink = nothing();
        }
    }
}

// Works below a frame that is waiting to be deoptimized: it had relied on a class having no child.
class Deoptimized extends Work {
    static class Parent { long turns() { return 10; } }

    static class Child extends Parent { long turns() { return 20; } }

    Parent parent = new Parent();
    long lateMs;

    void inner() throws Throwable {
        if (lateMs > 0) {
            Class.forName("Deoptimized$Child");
            new Ratio().repeat(lateMs);
        }
    }

    void inlined() throws Throwable { inner(); }

    void round() throws Throwable {
        sink = parent.turns();
        inlined();
    }

    void repeat(long ms) throws Throwable {
        for (int i = 0; i < 200000; i++)
            round();
        lateMs = ms;
        round();
    }
}

// Loads Ping and Pong in turns, each in a loader that is then dropped, so they share addresses.
class Unloaded extends Work {
    static class Loader extends ClassLoader {
        Runnable load(String name) throws Exception {
            byte[] bytes = getSystemResourceAsStream(name + ".class").readAllBytes();
            Class<?> loaded = defineClass(name, bytes, 0, bytes.length);
            return (Runnable) loaded.getConstructor().newInstance();
        }
    }

    public static class Ping implements Runnable {
        public void run() { for (int i = 0; i < 3000; i++) ping(1000); }
        static long ping(long x) { for (int i = 0; i < 1000; i++) x = x * x + 3; return x; }
    }

    public static class Pong implements Runnable {
        public void run() { for (int i = 0; i < 3000; i++) pong(1000); }
        static long pong(long x) { for (int i = 0; i < 1000; i++) x = x * x + 5; return x; }
    }

    void runPing() throws Exception { new Loader().load("Unloaded$Ping").run(); }

    void runPong() throws Exception { new Loader().load("Unloaded$Pong").run(); }

    void round() throws Exception {
        runPing();
        System.gc();
        runPong();
        System.gc();
    }
}

// Works in a virtual thread, before it has ever yielded and after.
class Virtual extends Work {
    long ms;

    void round() {}

    void fresh() throws Throwable { new Ratio().repeat(ms / 2); }

    void resumed() throws Throwable {
        Thread.yield();
        new Ratio().repeat(ms / 2);
    }

    void descend(int depth) throws Throwable {
        if (depth > 0)
            descend(depth - 1);
        else
            resumed();
    }

    Object run() {
        try {
            fresh();
            descend(100);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
        return null;
    }

    void repeat(long ms) throws Throwable {
        this.ms = ms;
        var threads = Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        ((ExecutorService) threads).submit(this::run).get();
    }
}
