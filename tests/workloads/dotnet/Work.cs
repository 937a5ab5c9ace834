// Work SECONDS SCENE...: burns that much CPU time in each scene, on a thread named for it.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Demo;

public static unsafe class Native
{
    [DllImport("work_native")]
    public static extern double thread_time();

    // Reads /dev/zero, and then calls back.
    [DllImport("work_native")]
    static extern void call_native(delegate* unmanaged<void> back);

    [UnmanagedCallersOnly]
    static void Back() => Work.Step();

    [MethodImpl(NoInlining)]
    public static void Call() => call_native(&Back);
}

class Box<T>
{
    public class Lid
    {
        [MethodImpl(NoInlining)]
        public static long Open<U>(long value) => Work.Outer(value) + 1;
    }
}

struct Key : IComparable<Key>
{
    [MethodImpl(NoInlining)]
    public int CompareTo(Key other) => (int)Work.Outer(1) & 1;
}

public static class Work
{
    static long sink;

    [MethodImpl(NoInlining)]
    static long Inner(long value)
    {
        for (long i = 0; i < 1000000; i++) value = value * 31 + (value >> 7) + i; // line: Inner
        return value;
    }

    [MethodImpl(NoInlining)]
    static long Middle(long value)
    {
        value ^= sink;
        return Inner(value) + 1; // line: Middle
    }

    [MethodImpl(NoInlining)]
    public static long Outer(long value) => Middle(value) + 1; // line: Outer

    public static void Step() => sink = Outer(sink);

    [MethodImpl(NoInlining)]
    static long Descend(int depth) => depth == 1 ? Outer(sink) : Descend(depth - 1) + 1;

    [MethodImpl(NoInlining)]
    static void MoveStack(int size)
    {
        Span<long> space = stackalloc long[size];
        space[0] = Outer(sink);
        sink = space[size / 2];
    }

    [MethodImpl(NoInlining)]
    static void Handle(double seconds)
    {
        try
        {
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException)
        {
            Repeat(seconds, Step);
        }
    }

    static async Task Await(double seconds)
    {
        await Task.Yield();
        Repeat(seconds, Step); // line: Await
    }

    static void RunDynamic(string name, double seconds)
    {
        var method = new DynamicMethod(name, typeof(void), null);
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Call, typeof(Work).GetMethod(nameof(Step)));
        code.Emit(OpCodes.Ret);
        Repeat(seconds, method.CreateDelegate<Action>());
    }

    static void RunPlugin(string name, double seconds)
    {
        var context = new AssemblyLoadContext(name, isCollectible: true);
        using var file = File.OpenRead(Path.Join(AppContext.BaseDirectory, name + ".dll"));
        Type plugin = context.LoadFromStream(file).GetType(name);
        Repeat(seconds, plugin.GetMethod("Run").CreateDelegate<Action>());
        context.Unload();
    }

    [MethodImpl(NoInlining | NoOptimization)]
    static void WithB(Action<string, double> run, double seconds) => run("PluginB", seconds);

    [MethodImpl(NoInlining | NoOptimization)]
    static void WithC(Action<string, double> run, double seconds) => run("PluginC", seconds);

    // Each round's code is collected, so that the next may take its addresses.
    static void Alternate(Action<string, double> run, double seconds)
    {
        for (int i = 0; i < 4; i++)
        {
            if (i % 2 == 0) WithB(run, seconds / 4);
            else WithC(run, seconds / 4);
            for (int round = 0; round < 8; round++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }

    [MethodImpl(NoInlining)]
    static void Repeat(double seconds, Action step)
    {
        for (double end = Native.thread_time() + seconds; Native.thread_time() < end;) step();
    }

    static void Play(string scene, double seconds)
    {
        switch (scene)
        {
            // A rehearsal, so that the next scene's thread compiles nothing.
            case "warm": Repeat(0.05, Step); break;
            case "chain": Repeat(seconds, Step); break;
            case "deep": Repeat(seconds, () => sink = Descend(500)); break;
            case "native": Repeat(seconds, Native.Call); break;
            case "generic": Repeat(seconds, () => sink = Box<string>.Lid.Open<int>(sink)); break;
            case "instance": Repeat(seconds, new List<Key>(new Key[2]).Sort); break;
            case "library": Repeat(seconds, () => new[] { "" }.First(_ => Outer(1) != 0)); break;
            case "stackalloc": Repeat(seconds, () => MoveStack(100)); break;
            case "handler": Handle(seconds); break;
            case "async": Await(seconds).Wait(); break;
            case "dynamic": Alternate(RunDynamic, seconds); break;
            case "unload": Alternate(RunPlugin, seconds); break;
            case "wait":
                Console.WriteLine("ready");
                Console.In.Read();
                break;
            default: throw new ArgumentException(scene);
        }
    }

    static void Main(string[] arguments)
    {
        double seconds = double.Parse(arguments[0]);
        foreach (string scene in arguments[1..])
        {
            var thread = new Thread(() => Play(scene, seconds)) { Name = scene };
            thread.Start();
            thread.Join();
        }
    }
}
