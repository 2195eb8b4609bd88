#!/usr/bin/env bash
# Reruns the measurements in the docs: benchmarks/run.sh DATA WORK [PEER]
# DATA holds the real datasets, one directory each. WORK caches generated images and fitted models.
# PEER is another recogniser's command line: see iris_speed.py.
# The variable BASELINE may name another checkout: see trainer_speed.py.
set -euo pipefail

readonly DATA=${1:?DATA, the directory of the datasets, is missing} WORK=${2:?WORK, a directory, is missing} PEER=${3:-}
mkdir -p "$WORK"/{ears,roster,roster-scaling,scaling,service}

run_benchmark() {
    printf '\n== %s\n' "$*"
    python "$(dirname "$0")/$1.py" "${@:2}"
}

readonly IRIS_SETS=("$DATA"/{casia-v1,mmu1,casia-interval,mmu2} "$DATA/casia-lamp+$DATA/lamp-hard")

run_benchmark iris_accuracy "${IRIS_SETS[@]}" --plot "$WORK/det.svg"
run_benchmark camera_patterns "${IRIS_SETS[@]}" --held-out
run_benchmark iris_speed "$DATA/casia-interval" ${PEER:+--peer "$PEER"}
run_benchmark ear_accuracy "$DATA" "$WORK/ears"
run_benchmark ear_normalisation "$DATA"
run_benchmark ear_speed "$WORK/ears/ami.model" "$DATA/ami"
run_benchmark commands "$DATA/mmu1" iris
run_benchmark commands "$DATA/casia-interval" iris
run_benchmark commands "$DATA/iitd-ear" ear
run_benchmark commands "$DATA/bu-ear" ear
run_benchmark roster "$WORK/roster"
run_benchmark membership
run_benchmark roster_scaling "$WORK/roster-scaling" times
run_benchmark roster_scaling "$WORK/roster-scaling" door
run_benchmark site_scaling "$WORK/roster-scaling" join
run_benchmark site_scaling "$WORK/roster-scaling" revoke
run_benchmark service "$WORK/service" waiting
run_benchmark service "$WORK/service" endurance
run_benchmark card_latency
run_benchmark osdp_bus
run_benchmark console pages
run_benchmark console view
run_benchmark console unlock --rounds 2 --count 6
run_benchmark pad eyes "$DATA/casia-interval" --people 58
run_benchmark pad recordings "$DATA/pi-reflex"
run_benchmark pad clutter
run_benchmark tracking cost "$DATA/casia-interval"
run_benchmark tracking cost "$DATA/iitd-ear" --model "$WORK/ears/iitd-ear.model"
run_benchmark tracking patterns "$DATA/casia-interval" --people 25 --impostors 3
run_benchmark tracking patterns "$DATA/mmu1" --people 25 --impostors 3
run_benchmark two_d_pca "$DATA/iitd-ear-cropped"
run_benchmark planted_faults "$DATA/casia-v1" iris
run_benchmark export_scaling "$WORK/scaling"
run_benchmark trainer_scaling "$WORK/scaling"
run_benchmark trainer_speed "$DATA/casia-interval" ${BASELINE:+--baseline "$BASELINE"}
