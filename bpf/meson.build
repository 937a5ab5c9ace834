bpf_skeletons = []
