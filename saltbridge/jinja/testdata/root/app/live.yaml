cpus: {{ grains.cpus }}
dir: {{ tpldir }}
