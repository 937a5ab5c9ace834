package demo;

import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Work SECONDS SCENE...: burns that much CPU time in each scene, on a thread named for it. */
public class Work {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    static long inner(long value) {
        for (long i = 0; i < 5000; i++) value = value * 31 + (value >>> 7) + i; // line: inner
        return value;
    }

    static long middle(long value) {
        return inner(value) + 1; // line: middle
    }

    static long outer(long value) {
        return middle(value) + 1; // line: outer
    }

    static long descend(int depth) {
        if (depth > 1) return descend(depth - 1) + 1;
        back();
        return 0;
    }

    /** Reads /dev/zero, and then calls back(). */
    static native void callNative();

    static void back() {
        for (int i = 0; i < 1000; i++) sink = outer(sink);
    }

    static void größe𝒳() {
        back();
    }

    static class Shape {
        long area(long value) {
            return value + 1;
        }
    }

    static class LateShape extends Shape {
        @Override
        long area(long value) {
            return value + 2;
        }
    }

    static Shape shape = new Shape();
    static volatile Runnable pause = () -> {};

    /** Is compiled on the assumption that Shape has no subclass. */
    static long speculate(long value) {
        pauseInlined(); // line: speculate
        return shape.area(value);
    }

    static void pauseInlined() {
        pauseCalled();
    }

    static void pauseCalled() {
        pause.run();
    }

    /** Spends the time below a compiled frame that has been deoptimised. */
    static void deoptimise(double seconds) {
        for (int i = 0; i < 100000; i++) sink = speculate(i);
        pause = () -> {
            shape = new LateShape();
            repeat(seconds, Work::back);
        };
        sink = speculate(0);
    }

    /** Loads a copy of Plugin under a name of the same length, as a loader that can be collected. */
    static class Loader extends ClassLoader {
        Runnable load(String name) throws Exception {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (InputStream in = Work.class.getResourceAsStream("PluginA.class")) {
                for (int next; (next = in.read()) >= 0; ) bytes.write(next);
            }
            byte[] code = bytes.toString("ISO-8859-1").replace("PluginA", name)
                    .getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, code, 0, code.length).getConstructor().newInstance();
        }
    }

    static void runPlugin(String name, double seconds) throws Exception {
        repeat(seconds, new Loader().load(name));
    }

    static void withB(double seconds) throws Exception {
        runPlugin("PluginB", seconds);
    }

    static void withC(double seconds) throws Exception {
        runPlugin("PluginC", seconds);
    }

    static void unload(double seconds) throws Exception {
        for (int i = 0; i < 4; i++) {
            if (i % 2 == 0) withB(seconds / 4);
            else withC(seconds / 4);
            System.gc();
            System.gc();
        }
    }

    static void yieldDeep(int depth) {
        if (depth > 0) {
            yieldDeep(depth - 1);
            return;
        }
        for (int i = 0; i < 20; i++) {
            Thread.yield();
            back();
        }
    }

    /** A virtual thread has no CPU clock, so this is a fixed amount of work. */
    static void virtual(double seconds) throws Exception {
        ExecutorService threads = (ExecutorService)
                Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        for (int i = 0; i < 6 * seconds; i++) threads.execute(() -> yieldDeep(40));
        threads.shutdown();
        threads.awaitTermination(1, TimeUnit.HOURS);
    }

    static void repeat(double seconds, Runnable step) {
        long end = THREADS.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        while (THREADS.getCurrentThreadCpuTime() < end) step.run();
    }

    static void play(String scene, double seconds) throws Exception {
        switch (scene) {
            // A rehearsal, so that the next scene's thread loads no classes.
            case "warm":
            case "chain": repeat(scene.equals("warm") ? 0.05 : seconds, Work::back); break;
            case "deep": repeat(seconds, () -> sink = descend(500)); break;
            case "lambda": repeat(seconds, () -> back()); break;
            case "unicode": repeat(seconds, Work::größe𝒳); break;
            case "garbage": repeat(seconds / 200, System::gc); break;
            case "deoptimise": deoptimise(seconds); break;
            case "unload": unload(seconds); break;
            case "virtual": virtual(seconds); break;
            case "native":
                System.load(System.getProperty("library"));
                repeat(seconds, Work::callNative);
                break;
            case "all":
                System.load(System.getProperty("library"));
                System.out.println("ready");
                repeat(seconds, () -> {
                    sink = descend(500);
                    callNative();
                });
                break;
            case "wait":
                System.out.println("ready");
                System.in.read();
                break;
            default: throw new IllegalArgumentException(scene);
        }
    }

    public static void main(String[] arguments) throws Exception {
        double seconds = Double.parseDouble(arguments[0]);
        for (int i = 1; i < arguments.length; i++) {
            String scene = arguments[i];
            Thread thread = new Thread(() -> {
                try {
                    play(scene, seconds);
                } catch (Throwable failure) {
                    failure.printStackTrace();
                    System.exit(1);
                }
            }, scene);
            thread.start();
            thread.join();
        }
    }
}
