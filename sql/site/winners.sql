-- Who wins what among the contests that our own harness held: one row per GPU, operation, type and
-- implementation. A contest is one shape with two or more verified entrants. Where it was held several
-- times, only the cohort that `best` leads with counts. A win is rank 1 alone; a tie shares rank 1.
-- It needs the macros of sql/answers/macros.sql.
with ours as (
    select results.*
    from results
    join protocols using (protocol_id)
    -- Our other protocols copy an upstream's method, to check its figures.
    where results.source = 'measured'
        and harness_version(results.source, protocols.name) > 0
        and results.group_id is not null
        and results.entrants > 1
        -- Some KernelBench problems are operations of the catalogue, but no library enters them.
        and results.workload_id not in (
            select workload_id from workloads
            where source = 'measured' and (details ->> 'problem') is not null
        )
),

contests as (
    select cohort_id, gpu, operation, dtype, shape
    from (
        select distinct cohort_id, gpu, operation, dtype, shape from ours
        where evidence in ('verified', 'replicated')
    )
    join cohort_order('ours', 'protocols') using (cohort_id)
    qualify row_number() over (
        partition by gpu, operation, dtype, shape order by sort_key, cohort_id
    ) = 1
),

standings as (
    select
        contests.*,
        implementations.name as implementation,
        rankings.rank,
        rankings.times_best,
        count(*) filter (rankings.rank = 1) over (partition by cohort_id) as leaders,
        count(distinct cohort_id) over (partition by gpu, operation, dtype) as contests,
        -- Over 1 for a sole winner: how much longer the runner-up takes.
        nth_value(rankings.times_best, 2) over (
            partition by cohort_id order by rankings.times_best
            rows between unbounded preceding and unbounded following
        ) / rankings.times_best as lead
    from contests
    join rankings using (cohort_id)
    join implementations using (implementation_id)
    where rankings.source = 'measured'
)

select
    gpu,
    operation,
    dtype,
    implementation,
    any_value(standings.contests) as contests,
    count(*) as entered,
    count(*) filter (rank = 1 and leaders = 1) as wins,
    count(*) filter (rank = 1 and leaders > 1) as ties,
    round(geomean(standings.times_best), 3) as times_best,
    round(max(standings.times_best), 3) as worst_times_best,
    arg_min(shape, (rank, -lead, shape)) as best_shape
from standings
group by gpu, operation, dtype, implementation
order by gpu, operation, dtype, wins + ties desc, wins desc, times_best, implementation
