-- Our contests on the GPUs in $gpus under the harness $harness, each with the entrants that it
-- settled. One that failed or refused the shape is settled. One that was not installed or timed out
-- is not, since it may only have needed longer to compile.
select
    any_value(workloads.dtype) as dtype,
    any_value(workloads.parameters) as parameters,
    any_value(workloads.definition) as definition,
    any_value(runs.details ->> 'method') as method,
    any_value(runs.details ->> 'problem_path') as problem_path,
    any_value(runs.details ->> 'commit') as problem_commit,
    bool_or(protocols.name like '%, one process') as had_one_process,
    list({'id': implementations.revision, 'version': implementations.version}) as entrants
from runs
join workloads using (workload_id)
join implementations using (implementation_id)
join protocols using (protocol_id)
join environments using (environment_id)
where runs.source = 'measured'
    and environments.gpu in (select unnest($gpus))
    and (runs.details ->> 'harness') = $harness
    and runs.status <> 'timeout'
    and not (runs.status = 'skipped' and (runs.details ->> 'log') like '% is not installed')
-- An external id is the contest's time and case, and then the entrant.
group by runs.environment_id, string_split(runs.external_id, '/')[:2]
having bool_or(runs.status = 'passed')
