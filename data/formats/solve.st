# Forward substitution by rows, then a pass backwards.
domain: "[N] -> { Load[i] : 0 <= i < N; Take[i, j] : 0 <= j < i < N; Divide[i] : 0 <= i < N; Store[i] : 0 <= i < N }"
child:
  sequence:
  - filter: "{ Load[i]; Take[i, j]; Divide[i] }"
    child:
      schedule: "[{ Load[i] -> [(i)]; Take[i, j] -> [(i)]; Divide[i] -> [(i)] }]"
      child:
        sequence:
        - filter: "{ Load[i] }"
        - filter: "{ Take[i, j] }"
          child:
            schedule: "[{ Take[i, j] -> [(j)] }]"
        - filter: "{ Divide[i] }"
  - filter: "{ Store[i] }"
    child:
      schedule: "[{ Store[i] -> [(-i)] }]"
