// Publish HOST DIRECTORY [BUNDLE_DIRECTORY]: the last steps of "dotnet publish", by the SDK's own
// library. The command itself would download a runtime that is already here.
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

HostWriter.CreateAppHost(args[0], Path.Join(args[1], "Work"), "Work.dll");
if (args.Length > 2)
{
    var bundler = new Bundler("Work", args[2], BundleOptions.EnableCompression, OSPlatform.Linux,
                              Architecture.X64, System.Environment.Version);
    bundler.GenerateBundle(
        Directory.GetFiles(args[1]).Select(path => new FileSpec(path, Path.GetFileName(path))).ToList());
}
